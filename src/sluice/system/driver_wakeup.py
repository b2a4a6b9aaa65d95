"""Tells a repository's driver that there is news, and starts one if none is listening."""

import os
import sys
import time

from sluice.system import client_sandbox, wakeup

_STARTING_SECS = 1.5
_started: dict[str, float] = {}
"""When this process last started a driver. One that is still starting needs no wake-up."""


def address_of(common_dir: str) -> str:
    return os.path.join(common_dir, "sluice", "wake")


def wake_driver(common_dir: str, start: bool = True) -> bool:
    """Whether a driver was listening. It never waits, nor starts one in a client's sandbox."""
    listening = wakeup.wake(address_of(common_dir))
    is_starting = time.monotonic() < _started.get(common_dir, float("-inf")) + _STARTING_SECS
    is_needed = start and not (listening or is_starting) and os.path.isdir(common_dir)
    if is_needed and not client_sandbox.inside(common_dir):
        _started[common_dir] = time.monotonic()
        _start_driver(common_dir)
    return listening


def command(*args: str) -> list[str]:
    # Without -P, a folder named like a module in the current one would be imported.
    return [sys.executable, "-P", "-m", "sluice", *args]


def _start_driver(common_dir: str) -> None:
    from sluice.system import heartbeat
    from sluice.system.processes import spawn_detached

    heartbeat.note_start(os.path.join(common_dir, "sluice"))
    spawn_detached(command("drive"), common_dir)
