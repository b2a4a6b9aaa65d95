"""Runs git, the same way whoever called sluice and from wherever."""

import os
import time
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from sluice.errors import SluiceError

if TYPE_CHECKING:
    from subprocess import Popen

OLDEST = (2, 38)  # the first with `merge-tree --write-tree`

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

# A graphical prompt needs no terminal, and nobody is there to answer it.
NO_PROMPTS = {
    "GIT_ASKPASS": "",  # set but empty, it also hides core.askPass and SSH_ASKPASS from git
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GPG_TTY": "",
}


class GitError(SluiceError):
    def __init__(self, command: str, said: str) -> None:
        from sluice.text import joined_lines  # hooks import this module, and seldom meet an error

        self.said = joined_lines(said)
        super().__init__("git", f"git {command} failed: {self.said}", ["sluice doctor"])


class TimedOut(GitError):
    pass


class Reply(NamedTuple):
    code: int
    out: str
    err: str


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    # Without the first, a mere `git status` takes the index lock from under the user.
    return {**kept, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(extra or {})}


def call(
    cwd: str,
    *args: str,
    input: str = "",
    env: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> Reply:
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
    reply = Reply(process.returncode, os.fsdecode(out), os.fsdecode(err).strip())
    if reply.code not in ok:
        raise GitError(command, reply.err or f"exit {reply.code}")
    return reply


def start(
    cwd: str, *args: str, env: Mapping[str, str] | None = None, detached: bool = False
) -> "Popen[bytes]":
    from subprocess import PIPE, Popen  # 6 ms that hooks and most views never need

    # Under safe.bareRepository=explicit, git before 2.45 takes a .git folder for a bare repository.
    trust = ("-c", "safe.bareRepository=all") if cwd.endswith("/.git") else ()
    try:
        return Popen(
            ["git", "-C", cwd, *trust, *args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment({"LANGUAGE": "en", **(env or {})}),  # some of its words are matched
            start_new_session=detached,
        )
    except FileNotFoundError:
        raise SluiceError("git", "git is not on PATH; install git 2.38 or newer") from None


def finish(process: "Popen[bytes]", input: bytes, timeout: float) -> tuple[bytes, bytes] | None:
    """A detached git's output and errors, or None if it had to be stopped."""
    from subprocess import TimeoutExpired

    deadline = time.monotonic() + timeout
    # A retried `communicate` sends no more input, so what a pipe cannot hold gets a single try.
    patience = timeout if len(input) > 4096 else min(timeout, 0.5)
    try:
        while time.monotonic() < deadline:
            exited = process.poll() is not None
            try:
                return process.communicate(input or None, patience)
            except TimeoutExpired as waiting:
                if exited:  # and a daemon, left by ssh or a hook, holds the pipes
                    return waiting.stdout or b"", waiting.stderr or b""
            input = b""
        return None
    finally:
        if process.returncode is None:
            _stop(process)


def _stop(process: "Popen[bytes]") -> None:
    import contextlib
    import signal
    from subprocess import TimeoutExpired

    # On SIGTERM git removes its lock files.
    for signum in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError, TimeoutExpired):
            os.killpg(process.pid, signum)
            process.wait(2)


def git(cwd: str, *args: str, input: str = "", env: Mapping[str, str] | None = None) -> str:
    """Git's output, less its last newline."""
    return call(cwd, *args, input=input, env=env).out.removesuffix("\n")


def fields(output: str) -> list[str]:
    """The parts of what git prints under `-z`."""
    return output.split("\0")[:-1]


def is_ancestor(cwd: str, earlier: str, later: str) -> bool:
    return call(cwd, "merge-base", "--is-ancestor", earlier, later, ok=(0, 1)).code == 0


def version(cwd: str) -> tuple[int, ...]:
    numbers = git(cwd, "version").split()[2].split(".")[:3]
    return tuple(int(number) for number in numbers if number.isdecimal())


def require_version(cwd: str) -> None:
    if (found := version(cwd)) < OLDEST:
        number = ".".join(map(str, found))
        raise SluiceError(
            "git-too-old", f"git {number} cannot merge in memory; install git 2.38 or newer"
        )
