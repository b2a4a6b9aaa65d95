"""The outbox: a row for each submission that has ended, written with the ending itself.

Each consumer keeps its place, and moves on only once it has dealt with a row. So a driver that is
killed loses nothing, but a consumer may be given a submission twice.
"""

from collections.abc import Callable

from sluice.model.records import Submission
from sluice.store import submissions
from sluice.store.database import Database

_PAGE = 500


def add(db: Database, number: int) -> None:
    """Writers take turns, so ids become visible in order."""
    db.rows("INSERT INTO outbox VALUES (?, ?, ?)", _newest(db) + 1, number, db.now())


def forget_before(db: Database, instant: float) -> None:
    """The newest row stays, so that no id is used twice."""
    db.rows("DELETE FROM outbox WHERE recorded < ? AND id < ?", instant, _newest(db))


class OutboxCursor:
    """One consumer's place on this host. With no name, it starts at the end and is not stored."""

    def __init__(self, db: Database, name: str | None) -> None:
        self._db, self._name = db, name
        stored = "SELECT position FROM cursors WHERE worker = ? AND consumer = ?"
        self._position = (db.value(stored, db.worker, name) or 0) if name else _newest(db)

    def deliver(self, consume: Callable[[list[Submission]], None]) -> None:
        """If `consume` raises, the next call gives it the same submissions again."""
        db, page = self._db, f"SELECT id, number FROM outbox WHERE id > ? ORDER BY id LIMIT {_PAGE}"
        while rows := db.rows(page, self._position):
            ended = submissions.among(db, [number for _, number in rows])
            consume([ended[number] for _, number in rows])
            self._position = rows[-1][0]
            if self._name:
                # Outside a transaction, so that it wakes no other host.
                update = "ON CONFLICT (worker, consumer) DO UPDATE SET position = excluded.position"
                place = db.worker, self._name, self._position
                db.rows(f"INSERT INTO cursors VALUES (?, ?, ?) {update}", *place)


def _newest(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM outbox") or 0)
