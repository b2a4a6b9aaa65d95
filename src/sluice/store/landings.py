"""Queries on what has landed, and on the submissions whose commits a branch holds."""

from collections.abc import Collection
from typing import NamedTuple

from sluice.model.records import Submission
from sluice.store.database import Database, marks
from sluice.store.submissions import TABLE

_COLUMNS = 'number, "commit", landed_on, landed_as'
_MOST_PARAMETERS = 500


class PastLanding(NamedTuple):
    """The target went from `before` to `after`, for the submitted `commit`."""

    number: int
    commit: str
    before: str
    after: str

    @classmethod
    def of(cls, submission: Submission) -> "PastLanding | None":
        s = submission
        return cls(s.number, s.commit, s.landed_on, s.landed_as or "") if s.landed_on else None


def newest(db: Database, target: str, most: int) -> list[PastLanding]:
    where = "target = ? AND ended IS NOT NULL AND landed_on IS NOT NULL"
    sql = f"SELECT {_COLUMNS} FROM submissions WHERE {where} ORDER BY ended DESC LIMIT ?"
    return [PastLanding(*row) for row in db.rows(sql, target, most)]


def of_branch(db: Database, target: str, branch: str, most: int) -> list[PastLanding]:
    """The latest, oldest first."""
    # The `||` keeps SQLite from choosing the index of the whole target.
    where = "branch = ? AND target || '' = ? AND landed_on IS NOT NULL"
    sql = f"SELECT {_COLUMNS} FROM submissions WHERE {where} ORDER BY number DESC LIMIT ?"
    return [PastLanding(*row) for row in db.rows(sql, branch, target, most)][::-1]


def of_commits(db: Database, target: str, commits: Collection[str]) -> list[Submission]:
    """Every submission of one of these commits, oldest first."""
    asked, found = list(commits), []
    for start in range(0, len(asked), _MOST_PARAMETERS):
        some = asked[start : start + _MOST_PARAMETERS]
        found += TABLE.select(db, f'WHERE "commit" IN ({marks(some)})', *some)
    return sorted(
        (s for s in found if s.target == target and not s.is_check), key=lambda s: s.number
    )


def last_withdrawal(db: Database, target: str, since: float) -> float | None:
    """When it was, if there has been one. Being replaced does not count."""
    where = "target = ? AND ended >= ? AND state = 'withdrawn'"
    ended: float | None = db.value(
        f"SELECT MAX(ended) FROM submissions WHERE {where}", target, since
    )
    return ended
