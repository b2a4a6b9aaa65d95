"""Starts processes that outlive their caller, and stops processes."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL

GRACE = 2.0
"""Seconds between SIGTERM and SIGKILL."""


def spawn_detached(
    argv: Sequence[str], cwd: str = "/", env: Mapping[str, str] | None = None, stdin: int = DEVNULL
) -> "subprocess.Popen[bytes]":
    """It holds none of the caller's pipes, and is in a session of its own."""
    return subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=stdin, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )


def terminate(send: Callable[[int], object], wait: Callable[[float], object]) -> None:
    """Send SIGTERM, then SIGKILL. After each, `wait` returns as soon as the processes are gone.

    SIGKILL is sent even if they seem to be gone, because a child may have outlived its parent.
    """
    for number in (signal.SIGTERM, signal.SIGKILL):
        send(number)
        with suppress(subprocess.TimeoutExpired):
            wait(GRACE)


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives EPERM for a group of zombies
        os.killpg(group, number)
