"""Writes the git folder of a checkout: a repository of its own that borrows the user's objects.

A linked worktree would share refs, stash, settings and hooks with the user's, where a check could
change them. This one is written afresh for each run, following gitrepository-layout(5), so
nothing that a check did to it lasts.
"""

import os
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sluice.git.config import hook_names, settings_in
from sluice.git.process import GitError, GitOutput, call, fields, location
from sluice.system.files import read_or_empty, remove

_STOP_SIGNALS = (1, 2, 9, 15)  # SIGHUP, SIGINT, SIGKILL and SIGTERM, on every system
_CONVERSIONS = r"core\.(autocrlf|eol|symlinks)|filter\..*"

# The user's own values would hide a check's edits, leave files out, or start daemons.
_OVERRIDES = """\
[core]
bare = false
sparseCheckout = false
ignoreStat = false
trustCtime = true
checkStat = default
fsmonitor = false
untrackedCache = false
splitIndex = false
[index]
sparse = false
[submodule]
recurse = false
[gc]
auto = 0
[maintenance]
auto = false
[lfs]
storage = lfs
"""


class SourceRepo(NamedTuple):
    """The user's repository, or their copies of one submodule."""

    git_dirs: tuple[str, ...]
    """Objects come from all of them; settings and refs, from the first."""
    settings: Mapping[str, str] = {}
    refs: str = ""
    config_files: tuple[str, ...] = ()
    """Those that apply there and would not apply in a checkout, in git's order."""

    @classmethod
    def read(cls, *git_dirs: str) -> "SourceRepo":
        home, env = git_dirs[0], location(git_dirs[0])
        listed = fields(run_git(home, "config", "-z", "--list", "--show-origin", env=env).out)
        origins, entries = listed[::2], listed[1::2]
        kinds = ("refs/heads", "refs/remotes", "refs/tags")
        refs = run_git(home, "for-each-ref", "--format=%(objectname) %(refname)", *kinds, env=env)
        return cls(git_dirs, settings_in(entries), refs.out, _config_files(home, origins, entries))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.settings)

    @property
    def conversions(self) -> dict[str, str]:
        """The settings that affect how git writes a file."""
        return {k: v for k, v in self.settings.items() if re.fullmatch(_CONVERSIONS, k)}

    @property
    def hooks_only(self) -> "SourceRepo":
        """For a submodule that the user lacks, where their global hooks would still run."""
        return SourceRepo((), {k: v for k, v in self.settings.items() if k.startswith("hook.")})

    def read_file(self, name: str) -> str:
        return os.fsdecode(read_or_empty(f"{self.git_dirs[0]}/{name}")) if self.git_dirs else ""

    @property
    def lfs_storage(self) -> str:
        return os.path.join(self.git_dirs[0], self.settings.get("lfs.storage", "lfs"))


def run_git(cwd: str, *args: str, env: Mapping[str, str], ok: Collection[int] = (0,)) -> GitOutput:
    """Like `call`, but a git that is killed from outside raises InterruptedError."""
    try:
        result = call(cwd, *args, env=env, ok=(*ok, *(-number for number in _STOP_SIGNALS)))
    except GitError as error:
        if re.search(rf"died of signal ({'|'.join(map(str, _STOP_SIGNALS))})\b", error.stderr):
            raise InterruptedError(error.message) from None
        raise
    if result.code < 0:
        raise InterruptedError(f"git {args[0]} was killed by signal {-result.code}")
    return result


def _config_files(git_dir: str, origins: list[str], entries: list[str]) -> tuple[str, ...]:
    """The repository's own file, and those that `includeIf "gitdir:..."` has brought in."""

    def beside(file: str, path: str) -> str:
        return os.path.realpath(os.path.join(os.path.dirname(file), os.path.expanduser(path)))

    own = os.path.join(git_dir, "config")
    wanted = {os.path.realpath(own)}
    files = [os.path.join(git_dir, origin.removeprefix("file:")) for origin in origins]
    for file, entry in zip(files, entries, strict=True):
        if entry.startswith("includeif.gitdir"):
            wanted.add(beside(file, entry.partition("\n")[2]))
    # A file whose condition does not hold is the origin of nothing.
    return tuple(file for file in dict.fromkeys([*files, own]) if os.path.realpath(file) in wanted)


def write_git_dir(git_dir: str, source: SourceRepo, head: str, keep_objects: bool) -> None:
    """`keep_objects` keeps what had to be fetched because the source lacks it."""
    # Each submodule's git folder, under `modules`, is written in its turn.
    kept = ("modules", "objects", "lfs") if keep_objects else ("modules",)
    if os.path.isdir(git_dir) and not os.path.islink(git_dir):
        for entry in list(os.scandir(git_dir)):
            if entry.name not in kept or entry.is_symlink():
                remove(entry.path)
    else:
        remove(git_dir)
    for folder in ("objects/info", "refs", "info", "hooks"):
        os.makedirs(os.path.join(git_dir, folder), exist_ok=True)
    files = {
        "HEAD": f"{head}\n",
        "config": _config(git_dir, source, sha256=len(head) == 64),
        "packed-refs": source.refs,
        "objects/info/alternates": "".join(f"{path}/objects\n" for path in source.git_dirs),
    }
    files |= {name: source.read_file(name) for name in ("shallow", "info/attributes")}
    for name, text in files.items():
        if text:
            with open(os.path.join(git_dir, name), "wb") as file:
                file.write(os.fsencode(text))


def _config(git_dir: str, source: SourceRepo, sha256: bool) -> str:
    # Git takes a repository's format and worktree from this file alone, never from an include.
    text = "[core]\nrepositoryFormatVersion = 1\n"
    if sha256:
        text += "[extensions]\nobjectFormat = sha256\n"
    if remote := source.settings.get("extensions.partialclone"):
        text += _entry("extensions.partialClone", remote)
    text += "".join(_entry("include.path", file) for file in source.config_files)
    # Included here, a file outranks global settings that outrank it in the user's repository.
    text += "".join(_entry(key, value) for key, value in source.conversions.items())
    text += "".join(_entry(f"hook.{name}.enabled", "false") for name in hook_names(source.settings))
    # Only if needed: `pre-commit install`, a common step of set-up, refuses when this is set.
    if "core.hookspath" in source.settings or not source.git_dirs:
        text += _entry("core.hooksPath", os.path.join(git_dir, "hooks"))
    return text + _OVERRIDES


def _entry(key: str, value: str) -> str:
    head, _, name = key.rpartition(".")
    section, dot, subsection = head.partition(".")
    heading = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{heading}]\n{name} = {_quoted(value)}\n"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
