"""Queries on strikes: the failures that follow a change into later submissions of it."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from sluice.store.database import Database, SqlTable, marks


class StrikeRow(NamedTuple):
    """How often a submission failed a task. It counts against any other with the same diff."""

    number: int
    task: str
    policy: Literal["old", "new"]
    failures: int
    blamed: bool
    diff: str
    recorded: float


TABLE = SqlTable("strikes", StrikeRow, blamed=bool)


def are_any(db: Database) -> bool:
    return bool(db.rows("SELECT 1 FROM strikes LIMIT 1"))


def of_diffs(db: Database, diffs: Collection[str]) -> list[StrikeRow]:
    return TABLE.select(db, f"WHERE diff IN ({marks(diffs)}) ORDER BY recorded", *diffs)


def put(db: Database, strike: StrikeRow) -> None:
    update = "failures = excluded.failures, diff = excluded.diff"
    TABLE.insert(db, strike, f"ON CONFLICT (number, task, policy) DO UPDATE SET {update}")


def mark_blamed(db: Database, number: int, task: str) -> None:
    db.rows("UPDATE strikes SET blamed = 1 WHERE number = ? AND task = ?", number, task)


def forget_before(db: Database, instant: float) -> None:
    db.rows("DELETE FROM strikes WHERE recorded < ?", instant)
