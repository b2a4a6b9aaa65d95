"""The files that tell views how this clone's driver is doing, even when it cannot use the store.

The driver writes its report after each pass and each fault, so an old file means a stall.
"""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from sluice.system import files, locks

LOCK = "driver.lock"
REPORT = "driver.json"
STARTED = "driver.started"
LAST_ROUND = "last_round_ended"
"""The key of the leader's heartbeat in a shared store. Its value is `TIME HOST`."""
LONGEST_RETRY = 5.0
"""A driver that cannot go on tries again at least this often."""


class Problem(NamedTuple):
    kind: str
    message: str
    """Must not hold an elapsed time: a waiter prints it again whenever it changes."""
    next: tuple[str, ...] = ()


class DriverReport(NamedTuple):
    problem: Problem | None = None
    """What keeps this host from starting any run."""
    runs: tuple[tuple[int, Problem], ...] = ()
    """The runs that the driver fails to start or to read, by id."""
    crowded: bool = False
    """Other repositories' runs leave this one no slot."""


class Holder(NamedTuple):
    """Who took the driver's lock last."""

    foreground: bool
    pid: int | None


def write(state_dir: str, report: DriverReport) -> None:
    # In place, because a full disk has no room for a second copy.
    with suppress(OSError):
        file = os.open(os.path.join(state_dir, REPORT), os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            _overwrite(file, json.dumps(report))
        finally:
            os.close(file)


def read(state_dir: str) -> DriverReport:
    """A damaged file reads as an empty report."""

    def problem(kind: str, message: str, steps: list[str]) -> Problem:
        return Problem(kind, message, tuple(steps))

    try:
        own, runs, crowded = json.loads(_first_line(state_dir, REPORT))
        faulty = tuple((run, problem(*each)) for run, each in runs)
        return DriverReport(problem(*own) if own else None, faulty, crowded)
    except (ValueError, TypeError):
        return DriverReport()


def note_start(state_dir: str) -> None:
    """Keeps the first start since the last report, so that repeated crashes show as a stall."""
    if age(state_dir, STARTED) >= age(state_dir, REPORT):
        with suppress(OSError), open(os.path.join(state_dir, STARTED), "wb") as file:
            os.utime(file.fileno())


def age(state_dir: str, name: str) -> float:
    try:
        # If the clock has stepped back, a time in the future is as stale as one in the past.
        return abs(time.time() - os.path.getmtime(os.path.join(state_dir, name)))
    except OSError:
        return float("inf")


def is_locked(state_dir: str) -> bool:
    """This takes the lock for an instant. A driver that starts just then tries again."""
    return locks.is_held(os.path.join(state_dir, LOCK))


def sign(lock: int, foreground: bool) -> None:
    _overwrite(lock, f"{'foreground' if foreground else 'detached'} {os.getpid()}")


def holder(state_dir: str) -> Holder:
    role, _, pid = _first_line(state_dir, LOCK).strip().partition(b" ")
    return Holder(role == b"foreground", int(pid) if pid.isdigit() else None)


def _overwrite(file: int, line: str) -> None:
    os.ftruncate(file, os.pwrite(file, f"{line}\n".encode(), 0))


def _first_line(state_dir: str, name: str) -> bytes:
    return files.read_or_empty(os.path.join(state_dir, name), 1 << 20).partition(b"\n")[0]
