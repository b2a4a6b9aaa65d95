"""Queries on the orders that runs are given, and the results that they report."""

import json
from collections.abc import Collection

from sluice.model.jobs import Job, Order
from sluice.model.results import StoredResult, TaskResult
from sluice.model.runs import Run
from sluice.store import runs
from sluice.store.database import Database, SqlTable, json_record, marks

ORDERS = SqlTable("orders", Order, job=json_record(Job), keys=json.loads)
_RESULT_COLUMNS = (
    "run, key, ended, overlapped, task, state, started, secs, exit_code, flaked, timed_out, tail"
)


def add_run(db: Database, run: Run, order: Order) -> Run:
    run = run._replace(id=runs.newest_id(db) + 1)
    runs.TABLE.insert(db, run)
    ORDERS.insert(db, order._replace(run=run.id))
    if run.chain:
        values = ", ".join(f"(?, {run.id})" for _ in run.chain)
        db.rows(f"INSERT INTO members VALUES {values}", *run.members)
    return run


def order_of(db: Database, run: int) -> Order | None:
    return ORDERS.first(db, "WHERE run = ?", run)


def add_result(db: Database, stored: StoredResult) -> None:
    values = (*stored[:-1], *stored.result)
    db.rows(f"INSERT INTO results ({_RESULT_COLUMNS}) VALUES ({marks(values)})", *values)


def _select_results(db: Database, clause: str, *parameters: object) -> list[StoredResult]:
    found, sql = [], f"SELECT {_RESULT_COLUMNS} FROM results {clause}"
    for run, key, ended, overlapped, *rest, flaked, timed_out, tail in db.rows(sql, *parameters):
        result = TaskResult._make([*rest, bool(flaked), bool(timed_out), tail])
        found.append(StoredResult(run, key, ended, bool(overlapped), result))
    return found


def results_of(db: Database, ids: Collection[int]) -> list[StoredResult]:
    return _select_results(db, f"WHERE run IN ({marks(ids)}) ORDER BY ended, started", *ids)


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


def latest_evidence(db: Database) -> float:
    """When the newest result for a live submission was stored."""
    live = "SELECT number FROM submissions WHERE ended IS NULL"
    held = f"SELECT run FROM members WHERE number IN ({live})"
    return float(db.value(f"SELECT MAX(ended) FROM results WHERE run IN ({held})") or 0)
