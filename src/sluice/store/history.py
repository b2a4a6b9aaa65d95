"""Queries on what runs have taught: how long tasks take, and whether they can overlap."""

import json
from typing import Literal

from sluice.store.database import Database
from sluice.store.records import Result, Run

WHOLE_RUN = ""
"""Lengths under this name are of whole runs that passed."""
_LENGTHS_KEPT = 9
_COLLISION_SECS = 7 * 86400  # a flake looks like a collision, so that verdict lapses
_STANDS = "(state = 'safe' OR since > ?)"

Sharing = Literal["safe", "collides"]


def lengths(db: Database, target: str) -> dict[str, list[float]]:
    rows = db.rows("SELECT task, recent FROM lengths WHERE target = ?", target)
    return {task: json.loads(recent) for task, recent in rows}


def add_length(db: Database, target: str, task: str, secs: float) -> None:
    known = db.value("SELECT recent FROM lengths WHERE target = ? AND task = ?", target, task)
    recent = [*json.loads(known or "[]"), round(secs, 3)][-_LENGTHS_KEPT:]
    sql = "INSERT INTO lengths VALUES (?, ?, ?) ON CONFLICT (target, task) DO UPDATE SET recent = ?"
    db.rows(sql, target, task, recent, recent)


def cores_per_run(db: Database, target: str) -> float:
    """The most that a recent run kept busy. Runs that shared the cores show less than they want."""
    recent = """
        SELECT cpu_secs / (ended - started) AS cores FROM runs
        WHERE ended IS NOT NULL AND ended - started >= 1 AND target = ? AND how = 'finished'
        ORDER BY ended DESC LIMIT 30
    """
    return float(db.value(f"SELECT MAX(cores) FROM ({recent}) AS recent", target) or 0)


def sharing(db: Database, policy_id: str, now: float) -> dict[tuple[str, str], Sharing]:
    """By host and task."""
    sql = f"SELECT host, task, state FROM sharing WHERE policy_id = ? AND {_STANDS}"
    return {
        (host, task): state for host, task, state in db.rows(sql, policy_id, now - _COLLISION_SECS)
    }


def sharing_of(db: Database, policy_id: str, host: str, task: str) -> Sharing | None:
    sql = f"SELECT state FROM sharing WHERE policy_id = ? AND host = ? AND task = ? AND {_STANDS}"
    rows = db.rows(sql, policy_id, host, task, db.now() - _COLLISION_SECS)
    return rows[0][0] if rows else None


def set_sharing(db: Database, policy_id: str, host: str, task: str, state: Sharing) -> None:
    sql = """
        INSERT INTO sharing VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (policy_id, host, task)
        DO UPDATE SET state = excluded.state, since = excluded.since
    """
    db.rows(sql, policy_id, host, task, state, db.now())


def passes_around(db: Database, run: Run, result: Result) -> list[tuple[float, float]]:
    """When the same task started and ended, in other runs on that host that passed it meanwhile."""
    sql = """
        SELECT results.started, results.started + secs FROM results JOIN runs ON runs.id = run
        WHERE results.ended >= ? AND task = ? AND state = 'passed' AND host = ? AND run != ?
    """
    return db.rows(sql, result.started, result.task, run.host, run.id)


def earlier_failures(db: Database, run: Run, task: str) -> list[tuple[str, int]]:
    """The host of each failure of `task` on the same combination, and whether it overlapped."""
    sql = """
        SELECT host, overlapped FROM runs JOIN results ON runs.id = run
        WHERE runs.key = ? AND task = ? AND state = 'failed' AND trial = ?
    """
    return db.rows(sql, run.key, task, run.trial) if run.chain else []
