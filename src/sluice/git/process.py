"""Runs git, the same way whoever called sluice and from wherever."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.git import access, shell_overrides
from sluice.git.repository import read
from sluice.model.errors import SluiceError
from sluice.system.files import stamp

if TYPE_CHECKING:
    from subprocess import Popen

OLDEST = (2, 38)  # the first with `merge-tree --write-tree`
_VERSION_NOTE = "sluice/git-version"
_versions: dict[str, str] = {}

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


class GitError(SluiceError):
    def __init__(self, command: str, said: str) -> None:
        from sluice.model.text import (
            joined_lines,  # hooks import this module, and seldom meet an error
        )

        self.said = joined_lines(said)
        super().__init__("git", f"git {command} failed: {self.said}", ["sluice doctor"])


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
    reply = GitOutput(process.returncode, os.fsdecode(out), os.fsdecode(err).strip())
    if reply.code not in ok:
        raise GitError(command, reply.err or f"exit {reply.code}")
    return reply


def start(
    cwd: str, *args: str, env: Mapping[str, str] | None = None, detached: bool = False
) -> "Popen[bytes]":
    env = env or {}
    place = {} if "GIT_DIR" in env else access.variables(cwd, _accepts)
    return _spawn(cwd, args, {**place, **env}, detached)


def _accepts(worktree: str) -> bool:
    with _spawn(worktree, ("rev-parse", "--git-dir"), {}, detached=False) as process:
        process.communicate()
    return not process.returncode


def _spawn(
    cwd: str, args: tuple[str, ...], env: Mapping[str, str], detached: bool
) -> "Popen[bytes]":
    from subprocess import PIPE, Popen  # 6 ms that hooks and most views never need

    # Some of git's words are matched. What it writes must not depend on who started the driver.
    usual = {"LANGUAGE": "en", SKIP_SMUDGE: "0"}
    try:
        return Popen(
            ["git", "-C", cwd, *args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment({**usual, **env}),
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
    import signal
    from subprocess import TimeoutExpired

    # On SIGTERM git removes its lock files.
    for signum in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, TimeoutExpired):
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


def version(cwd: str, remember: bool = False) -> tuple[int, ...]:
    """`remember` leaves a note in the state folder under `cwd`, which spares later commands a call.

    The note holds for one program file, and only within the hour, as that file may be a shim.
    """
    programs = (os.path.join(folder, "git") for folder in os.get_exec_path())
    program = os.path.realpath(next(filter(os.path.isfile, programs), "git"))
    key = f"{stamp(program)} {time.time() // 3600:.0f}\n"
    note = _versions.get(key) or read(cwd, _VERSION_NOTE)
    if not note.startswith(key):
        note = key + git(cwd, "version").split()[2]
    _versions[key] = note
    if remember and note != read(cwd, _VERSION_NOTE):
        with suppress(OSError):
            with open(draft := f"{cwd}/{_VERSION_NOTE}.{os.getpid()}", "w") as file:
                file.write(note)
            os.replace(draft, f"{cwd}/{_VERSION_NOTE}")
    numbers = note.removeprefix(key).split(".")[:3]
    return tuple(int(number) for number in numbers if number.isdecimal())


def require_version(cwd: str) -> None:
    if (found := version(cwd)) < OLDEST:
        number = ".".join(map(str, found))
        raise SluiceError(
            "git-too-old", f"git {number} cannot merge in memory; install git 2.38 or newer"
        )
