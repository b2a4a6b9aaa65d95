"""Writes the git folder of a checkout: a repository of its own that borrows the user's objects.

A linked worktree would share refs, stash, settings and hooks with the user's, where a check could
change them. This one is written afresh for each run, following gitrepository-layout(5), so
nothing that a check did to it lasts.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from sluice.git.config import hook_names, settings_in
from sluice.git.process import GitError, GitOutput, call, fields
from sluice.system.files import remove

_FROM_OUTSIDE = (1, 2, 9, 15)  # SIGHUP, SIGINT, SIGKILL and SIGTERM, on every system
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
    """All lend their objects; the first lends its settings and refs too."""
    settings: Mapping[str, str] = {}
    refs: str = ""
    config_files: tuple[str, ...] = ()
    """Those that apply there and would not apply in a checkout, in git's order."""

    @classmethod
    def read(cls, *git_dirs: str) -> "SourceRepo":
        # Naming a worktree keeps git from looking for a submodule's, which may be gone.
        home, env = git_dirs[0], {"GIT_DIR": git_dirs[0], "GIT_WORK_TREE": git_dirs[0]}
        listed = fields(attempt(home, "config", "-z", "--list", "--show-origin", env=env).out)
        origins, entries = listed[::2], listed[1::2]
        kinds = ("refs/heads", "refs/remotes", "refs/tags")
        refs = attempt(
            home, "for-each-ref", "--format=%(objectname) %(refname)", *kinds, env=env
        ).out
        return cls(git_dirs, settings_in(entries), refs, _config_files(home, origins, entries))

    @property
    def is_partial(self) -> bool:
        return any(key.endswith((".promisor", ".partialclone")) for key in self.settings)

    @property
    def conversions(self) -> dict[str, str]:
        """The settings that bear on how git writes a file."""
        return {k: v for k, v in self.settings.items() if re.fullmatch(_CONVERSIONS, k)}

    @property
    def hooks_only(self) -> "SourceRepo":
        """For a submodule that the user lacks, where their global hooks would still run."""
        return SourceRepo((), {k: v for k, v in self.settings.items() if k.startswith("hook.")})

    def read_file(self, name: str) -> str:
        for git_dir in self.git_dirs[:1]:
            with suppress(FileNotFoundError), open(os.path.join(git_dir, name), "rb") as file:
                return os.fsdecode(file.read())
        return ""

    @property
    def lfs_storage(self) -> str:
        return os.path.join(self.git_dirs[0], self.settings.get("lfs.storage", "lfs"))


def attempt(cwd: str, *args: str, env: Mapping[str, str], ok: Collection[int] = (0,)) -> GitOutput:
    """Like `call`, but a git that is killed from outside raises InterruptedError."""
    try:
        reply = call(cwd, *args, env=env, ok=(*ok, *(-number for number in _FROM_OUTSIDE)))
    except GitError as error:
        if re.search(rf"died of signal ({'|'.join(map(str, _FROM_OUTSIDE))})\b", error.said):
            raise InterruptedError(error.message) from None
        raise
    if reply.code < 0:
        raise InterruptedError(f"git {args[0]} was killed by signal {-reply.code}")
    return reply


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


def write_git_dir(git_dir: str, lender: SourceRepo, head: str, keep_objects: bool) -> None:
    """`keep_objects` spares what had to be fetched, because the lender lacks it."""
    # Each submodule's git folder, under `modules`, is written in its turn.
    spared = ("modules", "objects", "lfs") if keep_objects else ("modules",)
    if os.path.isdir(git_dir) and not os.path.islink(git_dir):
        for entry in list(os.scandir(git_dir)):
            if entry.name not in spared or entry.is_symlink():
                remove(entry.path)
    else:
        remove(git_dir)
    for folder in ("objects/info", "refs", "info", "hooks"):
        os.makedirs(os.path.join(git_dir, folder), exist_ok=True)
    files = {
        "HEAD": f"{head}\n",
        "config": _config(git_dir, lender, sha256=len(head) == 64),
        "packed-refs": lender.refs,
        "objects/info/alternates": "".join(f"{path}/objects\n" for path in lender.git_dirs),
    }
    files |= {name: lender.read_file(name) for name in ("shallow", "info/attributes")}
    for name, text in files.items():
        if text:
            with open(os.path.join(git_dir, name), "wb") as file:
                file.write(os.fsencode(text))


def _config(git_dir: str, lender: SourceRepo, sha256: bool) -> str:
    # Git takes a repository's format and worktree from this file alone, never from an include.
    text = "[core]\nrepositoryFormatVersion = 1\n"
    if sha256:
        text += "[extensions]\nobjectFormat = sha256\n"
    if remote := lender.settings.get("extensions.partialclone"):
        text += _entry("extensions.partialClone", remote)
    text += "".join(_entry("include.path", file) for file in lender.config_files)
    # Included here, a file outranks global settings that outrank it in the user's repository.
    text += "".join(_entry(key, value) for key, value in lender.conversions.items())
    text += "".join(_entry(f"hook.{name}.enabled", "false") for name in hook_names(lender.settings))
    # Only if need be: `pre-commit install`, a common step of set-up, refuses when this is set.
    if "core.hookspath" in lender.settings or not lender.git_dirs:
        text += _entry("core.hooksPath", os.path.join(git_dir, "hooks"))
    return text + _OVERRIDES


def _entry(key: str, value: str) -> str:
    head, _, name = key.rpartition(".")
    section, dot, subsection = head.partition(".")
    heading = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{heading}]\n{name} = {_quoted(value)}\n"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
