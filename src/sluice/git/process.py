"""Runs git, the same way whoever called sluice and from wherever."""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sluice.errors import SluiceError

OLDEST = (2, 38)  # the first with `merge-tree --write-tree`

# Git exports these to hooks and aliases, and they would aim every call at the caller's worktree.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_AUTHOR_DATE",
    "GIT_COMMITTER_DATE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


class GitError(SluiceError):
    def __init__(self, command: str, said: str) -> None:
        super().__init__("git", f"git {command} failed: {said}", ["sluice doctor"])
        self.said = said


class Reply(NamedTuple):
    code: int
    out: str
    err: str


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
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
    """Run git in `cwd`, and raise GitError unless it exits with one of `ok`."""
    import subprocess  # 6 ms that hooks and most views never need

    try:
        done = subprocess.run(
            ["git", "-C", cwd, *args],
            input=os.fsencode(input),
            capture_output=True,
            env=environment(env),
            timeout=timeout,
            check=False,
        )
    except FileNotFoundError:
        raise SluiceError("git", "git is not on PATH; install git 2.38 or newer") from None
    except subprocess.TimeoutExpired:
        raise GitError(args[0], f"no answer after {timeout:.0f}s") from None
    reply = Reply(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr).strip())
    if reply.code not in ok:
        raise GitError(args[0], reply.err or f"exit {reply.code}")
    return reply


def git(cwd: str, *args: str, input: str = "", env: Mapping[str, str] | None = None) -> str:
    """Git's output, less its last newline."""
    return call(cwd, *args, input=input, env=env).out.removesuffix("\n")


def require_version(cwd: str) -> None:
    version = git(cwd, "version").split()[2]
    if tuple(map(int, version.split(".")[:2])) < OLDEST:
        raise SluiceError(
            "git-too-old", f"git {version} cannot merge in memory; install git 2.38 or newer"
        )
