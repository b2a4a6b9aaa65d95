"""Starts processes that outlive their caller."""

import subprocess
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL


def spawn_detached(
    argv: Sequence[str], cwd: str = "/", env: Mapping[str, str] | None = None, stdin: int = DEVNULL
) -> "subprocess.Popen[bytes]":
    """It holds none of the caller's pipes, and is in a session of its own."""
    return subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=stdin, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )
