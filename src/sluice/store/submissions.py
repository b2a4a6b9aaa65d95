"""Queries on submissions."""

from collections.abc import Collection, Sequence

from sluice.model.records import ConflictReport, Failure, Kind, Submission
from sluice.store import identity
from sluice.store.database import Database, SqlTable, json_record, json_tuple, marks

TABLE = SqlTable(
    "submissions",
    Submission,
    added={"host_id": 3, "allowed": 3, "also_after": 3},
    computed={"kind": "CASE WHEN number < 0 THEN 'check' ELSE 'submission' END"},
    allowed=json_tuple,
    also_after=json_tuple,
    first=bool,
    new_policy=bool,
    failure=json_record(Failure),
    conflict=json_record(ConflictReport),
)
# `+number` keeps SQLite from choosing the primary key, and so a scan, over the better index.
_NOT_CHECKS = "+number > 0"


def get(db: Database, number: int) -> Submission | None:
    return TABLE.first(db, "WHERE number = ?", number) if abs(number) < 2**31 else None


def among(db: Database, numbers: Collection[int]) -> dict[int, Submission]:
    found = TABLE.select(db, f"WHERE number IN ({marks(numbers)})", *numbers)
    return {submission.number: submission for submission in found}


def live(db: Database) -> list[Submission]:
    """All that have not ended, checks too, in queue order: by rank, but none before its parent."""
    found = sorted(TABLE.select(db, "WHERE ended IS NULL"), key=lambda s: s.rank)
    unplaced, ordered, todo = {s.number for s in found}, [], found[::-1]
    behind: dict[int, list[Submission]] = {}
    while todo:
        s = todo.pop()
        if awaited := unplaced.intersection(s.parents):
            behind.setdefault(max(awaited), []).append(s)
        else:
            ordered.append(s)
            unplaced.remove(s.number)
            todo += reversed(behind.pop(s.number, []))
    return ordered + [s for s in found if s.number in unplaced]


def live_of(db: Database, branch: str, target: str) -> list[Submission]:
    return TABLE.select(db, "WHERE target = ? AND ended IS NULL AND branch = ?", target, branch)


def count_live(db: Database) -> int:
    return int(db.value("SELECT COUNT(*) FROM submissions WHERE ended IS NULL"))


def unmerged(db: Database, since: float) -> set[str]:
    """The commits of live submissions, and of recent ones that did not land."""
    recent = "ended IS NULL OR (ended >= ? AND state != 'landed' AND +number > 0)"
    return {
        commit for (commit,) in db.rows(f'SELECT "commit" FROM submissions WHERE {recent}', since)
    }


def newest_of(db: Database, branch: str, check: bool = False) -> Submission | None:
    """On a shared queue, two hosts may each have a branch of one name. This host's comes first."""
    host_id = "host_id" if TABLE.has(db, "host_id") else "NULL"
    own = f"COALESCE({host_id} = ?, host IN (?, ?)) DESC, " if db.shared else ""
    kind = f"< 0 ORDER BY {own}number" if check else f"> 0 ORDER BY {own}number DESC"
    hosts = [db.worker, *identity.names(db.worker)] if db.shared else []
    return TABLE.first(db, f"WHERE branch = ? AND number {kind}", branch, *hosts)


def of_session(db: Database, session: str, most: int = 20) -> list[Submission]:
    """Newest first, checks too."""
    return TABLE.select(db, "WHERE session = ? ORDER BY submitted DESC LIMIT ?", session, most)


def outcomes(db: Database, target: str, most: int) -> list[Submission]:
    """Those that ended last, newest first."""
    where = f"WHERE target = ? AND ended IS NOT NULL AND {_NOT_CHECKS}"
    found = TABLE.select(db, f"{where} ORDER BY ended DESC LIMIT ?", target, most)
    return sorted(found, key=lambda s: (s.ended, s.number), reverse=True)


def landed_since(db: Database, target: str, since: float) -> list[Submission]:
    where = "WHERE target = ? AND ended >= ? AND landed_on IS NOT NULL"
    return TABLE.select(db, where, target, since)


def newest_landed(db: Database, target: str, most: int) -> list[Submission]:
    where = "WHERE target = ? AND ended IS NOT NULL AND landed_on IS NOT NULL"
    return TABLE.select(db, f"{where} ORDER BY ended DESC LIMIT ?", target, most)


def ended_since(db: Database, since: float) -> list[Submission]:
    return TABLE.select(db, f"WHERE ended >= ? AND {_NOT_CHECKS} ORDER BY ended", since)


def next_number(db: Database, kind: Kind) -> int:
    if kind == "check":
        return min(0, int(db.value("SELECT MIN(number) FROM submissions") or 0)) - 1
    return max(0, int(db.value("SELECT MAX(number) FROM submissions") or 0)) + 1


def reorder(db: Database, number: int, first: bool, parents: Sequence[int]) -> None:
    """Changes its place in the queue. Its state changes only through `transitions.py`."""
    place = {"after": parents[-1] if parents else None, "also_after": tuple(parents[:-1])}
    TABLE.update(db, "number = ? AND ended IS NULL", number, first=first, **place)
