"""Runs git, the same way whoever called sluice and from wherever."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.git import repository, shell_overrides
from sluice.git.repository import Repository, read
from sluice.model.errors import SluiceError
from sluice.system.files import stamp, write_atomically

if TYPE_CHECKING:
    from subprocess import Popen

OLDEST = (2, 38)  # the first with `merge-tree --write-tree`
_VERSION_FILE = "sluice/git-version"
_versions: dict[str, str] = {}
_accepted: set[str] = set()
"""Repositories that git accepts. Refusals are not cached, as the user may change the settings."""

# Git exports these to hooks and aliases, and they would aim every call at the caller's worktree.
REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)

SKIP_SMUDGE = "GIT_LFS_SKIP_SMUDGE"

# A graphical prompt needs no terminal, and nobody is there to answer it.
NO_PROMPTS = {
    "GIT_ASKPASS": "",  # set but empty, it also hides core.askPass and SSH_ASKPASS from git
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GPG_TTY": "",
}

# For a temporary index, whatever the user's settings say of their own.
PLAIN_INDEX = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false"),
)


class GitError(SluiceError):
    def __init__(self, command: str, said: str) -> None:
        from sluice.model.text import joined_lines  # hooks seldom need it

        self.stderr = joined_lines(said)
        super().__init__("git", f"git {command} failed: {self.stderr}", ["sluice doctor"])


class TimedOut(GitError):
    pass


class GitOutput(NamedTuple):
    code: int
    out: str
    err: str


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = shell_overrides.removed(os.environ)
    kept = {name: value for name, value in inherited.items() if name not in REPOSITORY_VARIABLES}
    # Without the first, a mere `git status` takes the index lock from under the user.
    return {**kept, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(extra or {})}


def with_settings(settings: Mapping[str, str]) -> dict[str, str]:
    """The variables that give git these settings, after those in the user's own variables."""
    own = shell_overrides.settings_of(shell_overrides.removed(os.environ))
    return shell_overrides.as_variables([*own, *settings.items()])


def location(git_dir: str, worktree: str | None = None, index: str | None = None) -> dict[str, str]:
    """The variables that name a repository, so that git does not search for one.

    The worktree defaults to `git_dir`, because a submodule's real worktree may be gone.
    """
    env = {"GIT_DIR": git_dir, "GIT_WORK_TREE": worktree or git_dir}
    return env | {"GIT_INDEX_FILE": index} if index else env


def call(
    cwd: str,
    *args: str,
    input: str = "",
    env: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> GitOutput:
    """Run git in `cwd`, and raise GitError unless it exits with one of `ok`.

    With a `timeout`, git has no terminal to prompt on, and all that it started ends with it.
    """
    command = next((arg for arg in args if arg[:1] != "-" and "=" not in arg), args[0])
    with start(cwd, *args, env=env, detached=timeout is not None) as process:
        if timeout is None:
            out, err = process.communicate(os.fsencode(input))
        elif output := finish(process, os.fsencode(input), timeout):
            out, err = output
        else:
            raise TimedOut(command, f"no answer after {timeout:.0f}s")
    result = GitOutput(process.returncode, os.fsdecode(out), os.fsdecode(err).strip())
    if result.code not in ok:
        raise GitError(command, result.err or f"exit {result.code}")
    return result


def start(
    cwd: str, *args: str, env: Mapping[str, str] | None = None, detached: bool = False
) -> "Popen[bytes]":
    env = env or {}
    return _spawn(cwd, args, env if "GIT_DIR" in env else {**_access(cwd), **env}, detached)


def _access(cwd: str) -> dict[str, str]:
    """The variables that let git into all of a repository, if it accepts one of its worktrees.

    Users set `safe.directory` and `safe.bareRepository` for the worktree that they work in, but
    sluice also starts git in the git folder and in other worktrees. Neither applies under GIT_DIR.
    """
    with suppress(OSError, SluiceError):
        if not (repo := repository.at(os.path.abspath(cwd))) or _is_own_worktree(repo):
            return {}
        if repo.common_dir in _accepted or any(map(_git_accepts, _worktrees(repo))):
            _accepted.add(repo.common_dir)
            if repo.worktree:
                return location(repo.git_dir, repo.worktree)
            # Without the second, git would take the current folder for a worktree.
            return {"GIT_DIR": repo.git_dir, "GIT_IMPLICIT_WORK_TREE": "0"}
    return {}


def _is_own_worktree(repo: Repository) -> bool:
    """Git accepts a worktree that this user owns, whatever the settings."""
    if not repo.worktree:
        return False
    paths = (repo.worktree, os.path.join(repo.worktree, ".git"), repo.git_dir)
    return all(os.lstat(path).st_uid == os.geteuid() for path in paths)


def _worktrees(repo: Repository) -> Iterator[Repository]:
    # The current one comes first, and git may have no record of it.
    with suppress(SluiceError):
        if (current := repository.find()).common_dir == repo.common_dir:
            yield current
    if main := repo.main_worktree():
        yield Repository(repo.common_dir, repo.common_dir, main)
    for root, git_dir in repo.linked_worktrees().items():
        yield Repository(repo.common_dir, git_dir, root)


def _git_accepts(repo: Repository) -> bool:
    if not repo.worktree or _is_own_worktree(repo):
        return bool(repo.worktree)
    with _spawn(repo.worktree, ("rev-parse", "--git-dir"), {}, detached=False) as process:
        process.communicate()
    return not process.returncode


def _spawn(
    cwd: str, args: tuple[str, ...], env: Mapping[str, str], detached: bool
) -> "Popen[bytes]":
    from subprocess import PIPE, Popen  # 6 ms that hooks and most views never need

    # Git's messages are parsed, and its output must not depend on who started the driver.
    defaults = {"LANGUAGE": "en", SKIP_SMUDGE: "0"}
    try:
        return Popen(
            ["git", "-C", cwd, *args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment({**defaults, **env}),
            start_new_session=detached,
        )
    except FileNotFoundError:
        raise SluiceError("git", "git is not on PATH; install git 2.38 or newer") from None


def finish(process: "Popen[bytes]", input: bytes, timeout: float) -> tuple[bytes, bytes] | None:
    """A detached git's output and errors, or None if it had to be stopped."""
    from subprocess import TimeoutExpired

    deadline = time.monotonic() + timeout
    # A retried `communicate` sends no more input, so what a pipe cannot hold gets a single try.
    interval = timeout if len(input) > 4096 else min(timeout, 0.5)
    try:
        while time.monotonic() < deadline:
            exited = process.poll() is not None
            try:
                return process.communicate(input or None, interval)
            except TimeoutExpired as partial:
                if exited:  # and a daemon, left by ssh or a hook, holds the pipes
                    return partial.stdout or b"", partial.stderr or b""
            input = b""
        return None
    finally:
        if process.returncode is None:
            from sluice.system.processes import signal_group, terminate

            # SIGTERM comes first, so git removes its lock files.
            terminate(lambda number: signal_group(process.pid, number), process.wait)


def git(
    cwd: str,
    *args: str,
    input: str = "",
    env: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> str:
    """Git's output, without its last newline."""
    return call(cwd, *args, input=input, env=env, ok=ok, timeout=timeout).out.removesuffix("\n")


def terminated(items: Iterable[str], end: str = "\n") -> str:
    """Input for git's `--stdin`."""
    return "".join(item + end for item in items)


def batches(items: Sequence[str], size: int = 200) -> Iterator[Sequence[str]]:
    """Parts that each fit on one command line."""
    return (items[at : at + size] for at in range(0, len(items), size))


def fields(output: str) -> list[str]:
    """The parts of what git prints under `-z`."""
    return output.split("\0")[:-1]


def is_ancestor(cwd: str, earlier: str, later: str) -> bool:
    return call(cwd, "merge-base", "--is-ancestor", earlier, later, ok=(0, 1)).code == 0


def program() -> str:
    """The real path of the git on PATH."""
    programs = (os.path.join(folder, "git") for folder in os.get_exec_path())
    return os.path.realpath(next(filter(os.path.isfile, programs), "git"))


def version(cwd: str, remember: bool = False) -> tuple[int, ...]:
    """`remember` caches it in the state folder under `cwd`, which saves later commands a call.

    The cache is for one program file, and only within the hour, as that file may be a shim.
    """
    key = f"{stamp(program())} {time.time() // 3600:.0f}\n"
    cached = _versions.get(key) or read(cwd, _VERSION_FILE)
    if not cached.startswith(key):
        cached = key + git(cwd, "version").split()[2]
    _versions[key] = cached
    if remember and cached != read(cwd, _VERSION_FILE):
        with suppress(OSError):
            write_atomically(f"{cwd}/{_VERSION_FILE}", cached.encode())
    numbers = cached.removeprefix(key).split(".")[:3]
    return tuple(int(number) for number in numbers if number.isdecimal())


def require_version(cwd: str) -> None:
    if (found := version(cwd)) < OLDEST:
        number = ".".join(map(str, found))
        raise SluiceError(
            "git-too-old", f"git {number} cannot merge in memory; install git 2.38 or newer"
        )
