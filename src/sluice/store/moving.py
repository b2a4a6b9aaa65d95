"""Copies a whole store into an empty one."""

import os

from sluice.model.errors import SluiceError
from sluice.store.database import Database, marks

_TABLES = (
    *("targets", "submissions", "runs", "members", "orders", "results"),
    *("lengths", "sharing", "strikes", "outbox", "cursors"),
)
_PAGE = 500


def identify(source: Database) -> str:
    """A name by which a destination can tell that it holds this very store's rows."""
    with source.writing():
        source.set_fact("id", name := source.fact("id") or os.urandom(16).hex())
    return name


def copy(source: Database, destination: Database, name: str) -> int:
    """Returns the number of submissions. Nobody may write to `source` meanwhile."""
    with destination.writing():
        # A move that was cut short after its copy may be repeated, unless the copy has been used.
        found = _summary(destination)
        if found != "0 0 0" and destination.fact("moved_from") != f"{name} {found}":
            message = "that database already has a queue for this repository; nothing was moved"
            raise SluiceError("store-in-use", message)
        for table in _TABLES:
            destination.rows(f"DELETE FROM {table}")
            _copy_table(source, destination, table)
        for table in ("runs", "cursors"):
            destination.rows(f"UPDATE {table} SET worker = ?", destination.worker)
        destination.rows("UPDATE sharing SET host = ? WHERE host = ''", destination.worker)
        # The rows may be from before the clone was copied or its host renamed, and are all its own.
        destination.rows("UPDATE submissions SET host_id = ?", destination.worker)
        for fact, value in source.rows("SELECT name, value FROM facts"):
            destination.set_fact(fact, value)
        destination.set_fact("moved_from", f"{name} {_summary(destination)}")
        return int(destination.value("SELECT COUNT(*) FROM submissions WHERE number > 0"))


def _summary(db: Database) -> str:
    sql = "SELECT COUNT(*), COUNT(ended), (SELECT COUNT(*) FROM runs) FROM submissions"
    return " ".join(map(str, db.rows(sql)[0]))


def _copy_table(source: Database, destination: Database, table: str) -> None:
    page = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}"
    last = -(2**63)
    while rows := source.execute(page, [last]):
        last = rows[-1][0]
        values = ", ".join([f"({marks(rows[0][1:])})"] * len(rows))
        destination.execute(
            f"INSERT INTO {table} VALUES {values}", [v for r in rows for v in r[1:]]
        )
