"""Queries on runs."""

import json
from collections.abc import Collection

from sluice.model.records import Link
from sluice.model.runs import Hang, Run
from sluice.store.database import Database, SqlTable, json_record, json_tuple, marks

TABLE = SqlTable(
    "runs",
    Run,
    {"hang": 2},
    hang=json_record(Hang),
    chain=lambda text: tuple(map(Link._make, json.loads(text))),
    tasks=json_tuple,
    trial=bool,
    alone=bool,
    cancelled=bool,
    cleared=bool,
)


def get(db: Database, run: int) -> Run | None:
    return TABLE.first(db, "WHERE id = ?", run)


def going(db: Database) -> list[Run]:
    return sorted(TABLE.select(db, "WHERE ended IS NULL"))


def uncleared(db: Database) -> list[Run]:
    """This clone's runs that may still have, or have yet to get, processes."""
    return sorted(TABLE.select(db, "WHERE worker = ? AND cleared = 0", db.worker))


def holding(db: Database, numbers: Collection[int]) -> list[Run]:
    members = f"SELECT run FROM members WHERE number IN ({marks(numbers)})"
    return TABLE.select(db, f"WHERE id IN ({members}) ORDER BY id", *numbers)


def on_commits(db: Database, target: str, commits: Collection[str]) -> list[Run]:
    where = f'WHERE "commit" IN ({marks(commits)}) AND target = ? ORDER BY id'
    return TABLE.select(db, where, *commits, target)


def ended_since(db: Database, since: float, most: int) -> list[Run]:
    """Newest first."""
    return TABLE.select(db, "WHERE ended >= ? ORDER BY ended DESC LIMIT ?", since, most)


def newest_id(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM runs") or 0)


def started_from(db: Database, first: int) -> list[Run]:
    return TABLE.select(db, "WHERE id >= ? AND started IS NOT NULL ORDER BY id", first)


def has_tested(db: Database, commit: str) -> bool:
    return bool(db.rows('SELECT 1 FROM runs WHERE "commit" = ? LIMIT 1', commit))


def planned_for(db: Database, key: str) -> tuple[str, ...] | None:
    """All that a task runner last found a combination to need."""
    where = "WHERE key = ? AND purpose = 'gate' AND tasks IS NOT NULL"
    run = TABLE.first(db, f"{where} ORDER BY id DESC", key)
    return run.tasks if run else None


def forget_before(db: Database, instant: float) -> None:
    """The newest run stays, so that no id is used twice."""
    old = "SELECT id FROM runs WHERE ended < ? AND id < (SELECT MAX(id) FROM runs)"
    if db.rows(f"{old} LIMIT 1", instant):
        for table, column in (("results", "run"), ("members", "run"), ("runs", "id")):
            db.rows(f"DELETE FROM {table} WHERE {column} IN ({old})", instant)


def change(db: Database, run: int, **changes: object) -> None:
    TABLE.update(db, "id = ?", run, **changes)


def end(db: Database, run: int, now: float, how: str, **details: object) -> None:
    TABLE.update(db, "id = ? AND ended IS NULL", run, ended=now, how=how, **details)
    db.rows("DELETE FROM orders WHERE run = ?", run)
