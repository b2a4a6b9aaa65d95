"""Queries on runs, their orders and their results."""

import json
from collections.abc import Collection

from sluice.model.jobs import Job
from sluice.model.records import Hang, Link, Order, Run, StoredResult
from sluice.model.results import TaskResult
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
ORDERS = SqlTable("orders", Order, job=json_record(Job), keys=json.loads)
_RESULT_COLUMNS = (
    "run, key, ended, overlapped, task, state, started, secs, exit_code, flaked, timed_out, tail"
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


def latest_evidence(db: Database) -> float:
    """When the newest result for a live submission was stored."""
    live = "SELECT number FROM submissions WHERE ended IS NULL"
    held = f"SELECT run FROM members WHERE number IN ({live})"
    return float(db.value(f"SELECT MAX(ended) FROM results WHERE run IN ({held})") or 0)


def forget_before(db: Database, instant: float) -> None:
    """The newest run stays, so that no id is used twice."""
    old = "SELECT id FROM runs WHERE ended < ? AND id < (SELECT MAX(id) FROM runs)"
    if db.rows(f"{old} LIMIT 1", instant):
        for table, column in (("results", "run"), ("members", "run"), ("runs", "id")):
            db.rows(f"DELETE FROM {table} WHERE {column} IN ({old})", instant)


def add(db: Database, run: Run, order: Order) -> Run:
    run = run._replace(id=newest_id(db) + 1)
    TABLE.insert(db, run)
    ORDERS.insert(db, order._replace(run=run.id))
    if run.chain:
        values = ", ".join(f"(?, {run.id})" for _ in run.chain)
        db.rows(f"INSERT INTO members VALUES {values}", *run.members)
    return run


def order_of(db: Database, run: int) -> Order | None:
    return ORDERS.first(db, "WHERE run = ?", run)


def change(db: Database, run: int, **changes: object) -> None:
    TABLE.update(db, "id = ?", run, **changes)


def end(db: Database, run: int, now: float, how: str, **details: object) -> None:
    TABLE.update(db, "id = ? AND ended IS NULL", run, ended=now, how=how, **details)
    db.rows("DELETE FROM orders WHERE run = ?", run)


def add_result(db: Database, stored: StoredResult) -> None:
    values = (*stored[:-1], *stored.result)
    db.rows(f"INSERT INTO results ({_RESULT_COLUMNS}) VALUES ({marks(values)})", *values)


def _select_results(db: Database, clause: str, *parameters: object) -> list[StoredResult]:
    found, sql = [], f"SELECT {_RESULT_COLUMNS} FROM results {clause}"
    for run, key, ended, overlapped, *rest, flaked, timed_out, tail in db.rows(sql, *parameters):
        result = TaskResult._make([*rest, bool(flaked), bool(timed_out), tail])
        found.append(StoredResult(run, key, ended, bool(overlapped), result))
    return found


def results_of(db: Database, runs: Collection[int]) -> list[StoredResult]:
    return _select_results(db, f"WHERE run IN ({marks(runs)}) ORDER BY ended, started", *runs)


def of_timed_out_tasks(db: Database, first: int) -> list[StoredResult]:
    """From run `first` on, every result of each task that has timed out in one of them."""
    sql = "SELECT task FROM results WHERE run >= ? AND timed_out = 1"
    tasks = {task for (task,) in db.rows(sql, first)}
    # `|| ''` keeps SQLite from reading the task's whole history by the other index.
    where = f"WHERE run >= ? AND task || '' IN ({marks(tasks)})"
    found = _select_results(db, where, first, *tasks) if tasks else []
    return sorted(found, key=lambda result: result.ended)


def mark_flaked(db: Database, run: int, task: str) -> bool:
    """Returns whether that is news."""
    where = "WHERE run = ? AND task = ? AND flaked = 0"
    is_new = bool(db.rows(f"SELECT 1 FROM results {where}", run, task))
    db.rows(f"UPDATE results SET flaked = 1 {where}", run, task)
    return is_new


def newest_timed(db: Database, most: int) -> list[StoredResult]:
    """Of tasks that were really executed."""
    where = "WHERE state IN ('passed', 'failed') AND secs > 0"
    return _select_results(db, f"{where} ORDER BY ended DESC LIMIT ?", most)


def passes(db: Database, keys: Collection[str]) -> dict[str, int]:
    """For each of `keys` that has passed, the newest run in which it did."""
    where = f"WHERE key IN ({marks(keys)}) AND state IN ('passed', 'replayed')"
    return dict(db.rows(f"SELECT key, MAX(run) FROM results {where} GROUP BY key", *keys))
