"""Time that sessions spend waiting on the queue.

A waiting command touches a file every second, and records the wait in the ledger when it is over.
If the command is killed, the file's modification time says when. A process id would not work,
because a sandbox has its own ids.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sluice.frontends.agents.ledger import UNREADABLE, Event, Ledger, is_instant, writing
from sluice.git.repository import Repository

_HEARTBEAT_SECS = 1.0
_DEAD_AFTER = 4.0


class Wait(NamedTuple):
    session: str
    since: float
    until: float
    is_active: bool
    path: str


@contextmanager
def recording(repo: Repository, session: str) -> Iterator[None]:
    import threading

    since, over = time.time(), threading.Event()
    path = os.path.join(_folder(repo), os.urandom(8).hex())

    def beat() -> None:
        with suppress(OSError):
            while not over.wait(_HEARTBEAT_SECS):
                os.utime(path)

    with suppress(OSError):
        repo.make_state_dir()
        os.makedirs(_folder(repo), exist_ok=True)
        with open(path, "x") as file:
            json.dump({"version": 1, "session": session, "since": since}, file)
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        with suppress(*UNREADABLE):
            with writing(repo, timeout=0.5) as ledger:
                ledger.append(session, Event("wait.ended", time.time(), since=since))
            os.unlink(path)


def read_pending(repo: Repository, now: float) -> list[Wait]:
    """Waits that are not in the ledger yet. Read these first, or one that ends now is missed."""
    try:
        names = os.listdir(_folder(repo))
    except OSError:
        return []
    found = (_read(os.path.join(_folder(repo), name), now) for name in names)
    return [wait for wait in found if wait]


def move_to_ledger(ledger: Ledger, waits: list[Wait]) -> None:
    for wait in waits:
        ledger.append(wait.session, Event("wait.ended", wait.until, since=wait.since))
        with suppress(FileNotFoundError):
            os.unlink(wait.path)


def _read(path: str, now: float) -> Wait | None:
    try:
        with open(path, "rb") as file:
            note, beat = json.loads(file.read(4096)), os.fstat(file.fileno()).st_mtime
        session, since = str(note["session"]), note["since"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    is_active = abs(now - beat) < _DEAD_AFTER
    usable = is_instant(since) and is_instant(beat) and session.isprintable()
    return Wait(session, since, now if is_active else beat, is_active, path) if usable else None


def _folder(repo: Repository) -> str:
    return os.path.join(repo.state_dir, "waits")
