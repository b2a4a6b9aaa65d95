"""Queries on targets."""

from collections.abc import Collection

from sluice.model.records import Landing, Link, Submission, Target
from sluice.store.database import Database, SqlTable, json_record, json_tuple


def _landing(text: str) -> Landing:
    landing = json_record(Landing)(text)
    return landing._replace(chain=tuple(map(Link._make, landing.chain)))


TABLE = SqlTable(
    "targets", Target, {"stall": 2, "note": 2}, paused=bool, serial=json_tuple, landing=_landing
)


def every(db: Database) -> dict[str, Target]:
    return {target.name: target for target in TABLE.select(db, "ORDER BY name")}


def get(db: Database, name: str) -> Target:
    return TABLE.first(db, "WHERE name = ?", name) or Target(name)


def need_driver(db: Database, live: Collection[Submission]) -> bool:
    """Whether a driver has anything to do for these."""
    stored = every(db) if live else {}
    return any(stored[submission.target].needs_rounds(submission) for submission in live)


def add(db: Database, name: str) -> None:
    TABLE.insert(db, Target(name), "ON CONFLICT DO NOTHING")


def change(db: Database, name: str, **changes: object) -> None:
    TABLE.update(db, "name = ?", name, **changes)
