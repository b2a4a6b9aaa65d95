"""The record of every session in a repository, shared by all its worktrees."""

import os
import sqlite3
from collections.abc import Iterator
from typing import Any, Self

from sluice.frontends.agents.events import Event, Kind, SessionRow, is_valid, is_valid_owner
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.store import sqlite
from sluice.store.ledger_pruning import FILE, VERSION

SET_ASIDE = "ledger.damaged-"
UNREADABLE = (SluiceError, sqlite3.Error, OSError, UnicodeError)
"""All that using a ledger can raise."""

_SCHEMA = (
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, at REAL NOT NULL,
        cause TEXT, key TEXT, since REAL
    )""",
    "CREATE INDEX events_by_owner ON events (owner)",
    "CREATE INDEX generations ON events (owner) WHERE kind = 'session.started'",
    "CREATE INDEX events_by_key ON events (owner, key, kind) WHERE key IS NOT NULL",
    """CREATE TABLE owners (
        id TEXT PRIMARY KEY, client TEXT NOT NULL, worktree BLOB, first_heard REAL NOT NULL,
        last_heard REAL NOT NULL, state TEXT NOT NULL
    )""",
    "CREATE INDEX owners_by_time ON owners (last_heard)",
    f"PRAGMA user_version = {VERSION}",
)
_EVENTS = "SELECT kind, at, cause, key, since FROM events"
_OWNERS = "SELECT id, client, worktree, first_heard, last_heard, state FROM owners"


class Invalid(SluiceError):
    def __init__(self, what: str) -> None:
        super().__init__("ledger-damaged", f"the ledger holds {what}", ["sluice doctor"])


class Ledger:
    """One transaction. Use it in a `with`, which commits unless something is raised."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        try:
            self._connection.execute("ROLLBACK" if raised else "COMMIT")
        except sqlite3.Error:
            if not raised:
                raise
        finally:
            self._connection.close()

    def append(self, owner: str, *events: Event) -> None:
        sql = "INSERT INTO events (owner, kind, at, cause, key, since) VALUES (?, ?, ?, ?, ?, ?)"
        self._connection.executemany(sql, [(owner, *event) for event in events])

    def newest_first(self, owner: str) -> Iterator[Event]:
        """Rows are fetched as they are asked for, so a walk pays only for how far it goes."""
        rows = self._connection.execute(f"{_EVENTS} WHERE owner = ? ORDER BY id DESC", (owner,))
        return map(_event, rows)

    def generation(self, owner: str) -> Event | None:
        """The event that began the session's current generation."""
        where = "WHERE owner = ? AND kind = 'session.started' ORDER BY id DESC LIMIT 1"
        row = self._connection.execute(f"{_EVENTS} INDEXED BY generations {where}", (owner,))
        return next(map(_event, row), None)

    def find(self, owner: str, kind: Kind, key: str | None) -> Event | None:
        where = "WHERE owner = ? AND key = ? AND kind = ? LIMIT 1"
        rows = self._connection.execute(f"{_EVENTS} {where}", (owner, key, kind))
        return next(map(_event, rows), None)

    def append_once(self, owner: str, event: Event) -> bool:
        """Append it unless one of its kind has its key, and say whether it was new."""
        if self.find(owner, event.kind, event.key):
            return False
        self.append(owner, event)
        return True

    def owner(self, session: str) -> SessionRow | None:
        rows = self._connection.execute(f"{_OWNERS} WHERE id = ?", (session,))
        return next(map(_owner, rows), None)

    def heard_since(self, instant: float) -> list[SessionRow]:
        """Sessions that have not ended, the most recently heard first."""
        where = "WHERE last_heard >= ? AND state != 'ended' ORDER BY last_heard DESC"
        return [*map(_owner, self._connection.execute(f"{_OWNERS} {where}", (instant,)))]

    def set_owner(self, owner: SessionRow) -> None:
        worktree = owner.worktree and os.fsencode(owner.worktree)
        row = (owner.id, owner.client, worktree, *owner[3:])
        self._connection.execute("REPLACE INTO owners VALUES (?, ?, ?, ?, ?, ?)", row)

    def verify(self) -> None:
        """Read everything. This is for `doctor`: it takes as long as the ledger is large."""
        if (verdict := self._connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise Invalid(f"broken pages: {verdict}")
        for row in self._connection.execute(_EVENTS):
            _event(row)
        for row in self._connection.execute(_OWNERS):
            _owner(row)


def path(repo: Repository) -> str:
    return os.path.join(repo.state_dir, FILE)


def reading(repo: Repository, timeout: float = 0.5) -> Ledger:
    """Writes nothing. A ledger that does not exist yet reads as empty."""
    if os.path.exists(path(repo)):
        connection = sqlite.reader(path(repo), timeout)
        if _begin(connection, "BEGIN"):
            return Ledger(connection)
        connection.close()
    return _with_tables(sqlite3.connect(":memory:", isolation_level=None))


def writing(repo: Repository, timeout: float = 2) -> Ledger:
    repo.make_state_dir()
    return _with_tables(sqlite.writer(path(repo), timeout))


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return sqlite.is_damage(error)
    return isinstance(error, Invalid)


def identity(repo: Repository) -> int | None:
    try:
        return os.stat(path(repo)).st_ino
    except OSError:
        return None


def set_aside(repo: Repository, damaged: int | None) -> None:
    """Rename the ledger, unless another hook has done so since `damaged` was its identity."""
    import fcntl

    folder = os.open(repo.state_dir, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if damaged is not None and identity(repo) == damaged:
            aside = os.path.join(repo.state_dir, f"{SET_ASIDE}{os.urandom(4).hex()}.db")
            for suffix in ("-wal", "-shm", ""):
                if os.path.exists(path(repo) + suffix):
                    os.rename(path(repo) + suffix, aside + suffix)
    finally:
        os.close(folder)


def _with_tables(connection: sqlite3.Connection) -> Ledger:
    if not _begin(connection, "BEGIN IMMEDIATE"):
        for statement in _SCHEMA:
            connection.execute(statement)
    return Ledger(connection)


def _begin(connection: sqlite3.Connection, begin: str) -> bool:
    """Start the transaction, and say whether the tables exist."""
    try:
        connection.execute(begin)
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            message = f"the ledger has version {version} and this sluice knows {VERSION}"
            raise SluiceError("ledger-too-new", f"{message}; upgrade sluice")
    except BaseException:
        connection.close()
        raise
    return version == VERSION


def _event(row: tuple[Any, ...]) -> Event:
    if not is_valid(event := Event._make(row)):
        raise Invalid(f"an event that sluice cannot have written: {row!r:.200}")
    return event


def _owner(row: tuple[Any, ...]) -> SessionRow:
    owner = SessionRow._make(row)
    if isinstance(row[2], bytes):
        owner = owner._replace(worktree=os.fsdecode(row[2]))
    if not is_valid_owner(owner):
        raise Invalid(f"a session that sluice cannot have written: {row!r:.200}")
    return owner
