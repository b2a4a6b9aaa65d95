"""The record of every session in a repository, shared by all its worktrees.

It never holds the text of a prompt or of a reply. The tables call a session an `owner`.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.store import sqlite
from sluice.store.ledger_pruning import FILE, VERSION

_Result = TypeVar("_Result")
Kind = Literal[
    "session.started",
    "session.ended",
    "turn.started",
    "turn.completed",
    "turn.was_retry",
    "prompt.queued",
    "task.noted",
    "wait.ended",
    "outcome.ready",
    "outcome.announced",
    "outcome.seen",
]

CONTINUATIONS = ("stop_remediation", "wake")
"""A `turn.started` with one of these causes continues the turn before it."""

CAUSES: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(get_args(Kind), (None,)),
    "session.started": ("start", "resume", "clear"),
    "turn.started": ("prompt", "notice", *CONTINUATIONS),
    "turn.completed": ("stop", "interrupt"),
    "outcome.seen": ("command", "prompt", "bounce", "wake"),
}

SET_ASIDE = "ledger.damaged-"
UNREADABLE = (SluiceError, sqlite3.Error, OSError, UnicodeError)
"""All that using a ledger can raise."""
_GONE_AFTER_SECS = 8 * 3600  # a client that is killed never reports the end of its session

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
_SESSIONS = "SELECT id, client, worktree, first_heard, last_heard, state FROM owners"


class Event(NamedTuple):
    kind: Kind
    at: float
    cause: str | None = None
    key: str | None = None
    """The client's id for a turn or a background task, or the name of an outcome."""
    since: float | None = None
    """When a wait began."""


class SessionRow(NamedTuple):
    """A session's current state, so that the live ones can be found without reading events."""

    id: str
    client: str
    worktree: str | None
    first_heard: float
    last_heard: float
    state: Literal["working", "idle", "ended"]


class DamagedLedger(SluiceError):
    def __init__(self, what: str) -> None:
        super().__init__("ledger-damaged", f"the ledger holds {what}", ["sluice doctor"])


class Ledger:
    """One transaction, from `reading` or `writing`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def append(self, session: str, *events: Event) -> None:
        sql = "INSERT INTO events (owner, kind, at, cause, key, since) VALUES (?, ?, ?, ?, ?, ?)"
        self._connection.executemany(sql, [(session, *event) for event in events])

    def newest_first(self, session: str) -> Iterator[Event]:
        """Rows are fetched as they are asked for, so a walk pays only for how far it goes."""
        rows = self._connection.execute(f"{_EVENTS} WHERE owner = ? ORDER BY id DESC", (session,))
        return map(_event, rows)

    def generation(self, session: str) -> Event | None:
        """The newest start, resume or clear. Each begins a new generation of the session."""
        where = "WHERE owner = ? AND kind = 'session.started' ORDER BY id DESC LIMIT 1"
        row = self._connection.execute(f"{_EVENTS} INDEXED BY generations {where}", (session,))
        return next(map(_event, row), None)

    def find(self, session: str, kind: Kind, key: str | None) -> Event | None:
        where = "WHERE owner = ? AND key = ? AND kind = ? LIMIT 1"
        rows = self._connection.execute(f"{_EVENTS} {where}", (session, key, kind))
        return next(map(_event, rows), None)

    def append_once(self, session: str, event: Event) -> bool:
        """Append it unless one of its kind has its key, and say whether it was new."""
        if self.find(session, event.kind, event.key):
            return False
        self.append(session, event)
        return True

    def session(self, session: str) -> SessionRow | None:
        rows = self._connection.execute(f"{_SESSIONS} WHERE id = ?", (session,))
        return next(map(_session, rows), None)

    def live_sessions(self, now: float) -> list[SessionRow]:
        """Sessions that have not ended, the most recently heard first."""
        where = "WHERE last_heard >= ? AND state != 'ended' ORDER BY last_heard DESC"
        rows = self._connection.execute(f"{_SESSIONS} {where}", (now - _GONE_AFTER_SECS,))
        return [*map(_session, rows)]

    def save_session(self, session: SessionRow) -> None:
        worktree = session.worktree and os.fsencode(session.worktree)
        row = (session.id, session.client, worktree, *session[3:])
        self._connection.execute("REPLACE INTO owners VALUES (?, ?, ?, ?, ?, ?)", row)

    def verify(self) -> None:
        """Read everything. This is for `doctor`: it takes as long as the ledger is large."""
        if (verdict := self._connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise DamagedLedger(f"broken pages: {verdict}")
        for row in self._connection.execute(_EVENTS):
            _event(row)
        for row in self._connection.execute(_SESSIONS):
            _session(row)


def ledger_path(repo: Repository) -> str:
    return os.path.join(repo.state_dir, FILE)


@contextmanager
def reading(repo: Repository) -> Iterator[Ledger]:
    """Writes nothing. A ledger that does not exist yet reads as empty."""
    if os.path.exists(ledger_path(repo)):
        with closing(sqlite.reader(ledger_path(repo), 0.5)) as connection, connection:
            if _begin(connection, "BEGIN"):
                yield Ledger(connection)
                return
    with _with_tables(sqlite3.connect(":memory:", isolation_level=None)) as empty:
        yield empty


def writing(repo: Repository, timeout: float = 2) -> AbstractContextManager[Ledger]:
    """Commits unless something is raised."""
    repo.make_state_dir()
    return _with_tables(sqlite.writer(ledger_path(repo), timeout))


def transact(repo: Repository, work: Callable[[Ledger], _Result], write: bool) -> _Result:
    """One transaction. If the ledger is damaged, set it aside and try again on a new one."""
    begin: Callable[[Repository], AbstractContextManager[Ledger]] = writing if write else reading
    inode = _inode(repo)
    try:
        with begin(repo) as ledger:
            return work(ledger)
    except UNREADABLE as error:
        if not is_damage(error) or not os.access(repo.state_dir, os.W_OK):
            raise
    _set_aside(repo, inode)
    with begin(repo) as ledger:
        return work(ledger)


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return sqlite.is_damage(error)
    return isinstance(error, DamagedLedger)


def is_instant(value: object) -> bool:
    return isinstance(value, float) and 0 < value < 1e11


def _inode(repo: Repository) -> int | None:
    try:
        return os.stat(ledger_path(repo)).st_ino
    except OSError:
        return None


def _set_aside(repo: Repository, damaged_inode: int | None) -> None:
    """Rename the ledger, unless another hook has already replaced it."""
    from sluice.system import locks

    while (lock := locks.acquire(os.path.join(repo.state_dir, "ledger.lock"))) is None:
        time.sleep(0.005)
    with open(lock):  # closing it releases the lock
        if damaged_inode is not None and _inode(repo) == damaged_inode:
            aside = os.path.join(repo.state_dir, f"{SET_ASIDE}{os.urandom(4).hex()}.db")
            for suffix in ("-wal", "-shm", ""):
                if os.path.exists(ledger_path(repo) + suffix):
                    os.rename(ledger_path(repo) + suffix, aside + suffix)


@contextmanager
def _with_tables(connection: sqlite3.Connection) -> Iterator[Ledger]:
    with closing(connection), connection:
        if not _begin(connection, "BEGIN IMMEDIATE"):
            for statement in _SCHEMA:
                connection.execute(statement)
        yield Ledger(connection)


def _begin(connection: sqlite3.Connection, begin: str) -> bool:
    """Start the transaction, and say whether the tables exist."""
    connection.execute(begin)
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        message = f"the ledger has version {version} and this sluice knows {VERSION}"
        raise SluiceError("ledger-too-new", f"{message}; upgrade sluice")
    return version == VERSION


def _event(row: tuple[Any, ...]) -> Event:
    event = Event._make(row)
    if (
        event.cause in CAUSES.get(event.kind, ())
        and is_instant(event.at)
        and isinstance(event.key, str | None)
        and (is_instant(event.since) if event.kind == "wait.ended" else event.since is None)
    ):
        return event
    raise DamagedLedger(f"an event that sluice cannot have written: {row!r:.200}")


def _session(row: tuple[Any, ...]) -> SessionRow:
    session = SessionRow._make(row)
    if (
        isinstance(session.id, str)
        and isinstance(session.client, str)
        and isinstance(row[2], bytes | str | None)
        and is_instant(session.first_heard)
        and is_instant(session.last_heard)
        and session.state in ("working", "idle", "ended")
    ):
        return session._replace(worktree=None if row[2] is None else os.fsdecode(row[2]))
    raise DamagedLedger(f"a session that sluice cannot have written: {row!r:.200}")
