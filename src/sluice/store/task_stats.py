"""Queries on each task's history: how long tasks take, how they flake and overlap."""

import json

from sluice.store.database import Database

WHOLE_RUN = ""
"""Lengths under this name are of whole runs that passed."""
_LENGTHS_KEPT = 9
_RECORD_LENGTH = 200
_OR_UPDATE = "ON CONFLICT (policy_id, host, task) DO UPDATE SET"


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


def flake_record(db: Database, target: str, task: str) -> tuple[int, int, int]:
    """Of a task's latest results on sound trees: the passes, the flakes, and those overlapped."""
    sql = """
        SELECT state, flaked, overlapped FROM results JOIN runs ON runs.id = run
        WHERE task = ? AND (state = 'passed' OR flaked = 1) AND target = ?
        ORDER BY results.ended DESC LIMIT ?
    """
    rows = db.rows(sql, task, target, _RECORD_LENGTH)
    flakes = [overlapped for _, flaked, overlapped in rows if flaked]
    return sum(state == "passed" for state, _, _ in rows), len(flakes), sum(flakes)


def sharing(db: Database, policy_id: str) -> list[tuple[str, str, bool, int, float]]:
    """Each worker and task, whether it is safe, its collisions, and when the last was found."""
    sql = "SELECT host, task, state = 'safe', collisions, since FROM sharing WHERE policy_id = ?"
    return db.rows(sql, policy_id)


def clear_collisions(db: Database, policy_id: str, host: str, task: str, is_safe: bool) -> None:
    update = "collisions = 0, state = excluded.state"
    sql = f"INSERT INTO sharing VALUES (?, ?, ?, ?, ?, 0) {_OR_UPDATE} {update}"
    db.rows(sql, policy_id, host, task, "safe" if is_safe else "collides", db.now())


def add_collision(db: Database, policy_id: str, host: str, task: str) -> None:
    update = "collisions = sharing.collisions + 1, since = excluded.since"
    sql = f"INSERT INTO sharing VALUES (?, ?, ?, 'collides', ?, 1) {_OR_UPDATE} {update}"
    db.rows(sql, policy_id, host, task, db.now())
