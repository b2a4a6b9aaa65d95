"""Time that sessions spend waiting on the queue.

A waiter keeps a file whose modification time it moves on every second, and enters the wait in the
ledger when it is over. One that is killed leaves the file, which says to the second when it died.
A process id would not do: a sandbox has its own.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from sluice.frontends.agents import ledger
from sluice.frontends.agents.events import Event, is_instant
from sluice.git.repository import Repository

_BEAT = 1.0
_SILENCE = 4.0
_ABANDONED = 600.0


class Wait(NamedTuple):
    session: str
    since: float
    until: float
    going: bool
    path: str


@contextmanager
def recording(repo: Repository, session: str) -> Iterator[None]:
    import threading

    since, over = time.time(), threading.Event()
    path = os.path.join(_folder(repo), os.urandom(8).hex())

    def beat() -> None:
        with suppress(OSError):
            while not over.wait(_BEAT):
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
        with suppress(*ledger.UNREADABLE):
            with ledger.writing(repo, timeout=0.5) as book:
                book.append(session, Event("wait.ended", time.time(), since=since))
            os.unlink(path)


def unentered(repo: Repository, now: float) -> list[Wait]:
    """Read these before the ledger, or a wait that ends between the two reads is in neither."""
    try:
        names = os.listdir(_folder(repo))
    except OSError:
        return []
    found = (_read(os.path.join(_folder(repo), name), now) for name in names)
    return [wait for wait in found if wait]


def abandoned(waits: list[Wait], now: float) -> list[Wait]:
    return [wait for wait in waits if now - wait.until > _ABANDONED]


def enter(book: ledger.Ledger, waits: list[Wait]) -> None:
    """Move waits from their files into the ledger."""
    for wait in waits:
        book.append(wait.session, Event("wait.ended", wait.until, since=wait.since))
        with suppress(FileNotFoundError):
            os.unlink(wait.path)


def _read(path: str, now: float) -> Wait | None:
    try:
        with open(path, "rb") as file:
            note, beat = json.loads(file.read(4096)), os.fstat(file.fileno()).st_mtime
        session, since = str(note["session"]), note["since"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    going = abs(now - beat) < _SILENCE
    usable = is_instant(since) and is_instant(beat) and session.isprintable()
    return Wait(session, since, now if going else beat, going, path) if usable else None


def _folder(repo: Repository) -> str:
    return os.path.join(repo.state_dir, "waits")
