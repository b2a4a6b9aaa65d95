"""What there is to plot: the newest times to land, and the newest lengths of each task."""

from collections import defaultdict
from typing import NamedTuple

from sluice.config import policy
from sluice.model import forecast
from sluice.model.records import StoredResult, Submission
from sluice.store import runs, submissions
from sluice.store.database import Database
from sluice.views import stats

_LANDINGS, _RESULTS = 100, 3000
_TASKS, LENGTHS_EACH = 12, 30


class Landings(NamedTuple):
    landed: tuple[Submission, ...]
    """Oldest first."""
    secs: tuple[float, ...]
    median: float
    p90: float


class TaskTrend(NamedTuple):
    name: str
    results: tuple[StoredResult, ...]
    """Oldest first."""
    usual: float | None

    @property
    def failures(self) -> int:
        return sum(stored.result.state == "failed" for stored in self.results)


def landings(db: Database, target: str) -> Landings | None:
    landed = submissions.newest_landed(db, target, _LANDINGS)[::-1]
    if not landed:
        return None
    secs = [(each.ended or 0) - each.submitted for each in landed]
    return Landings(tuple(landed), tuple(secs), *stats.median_and_p90(secs))


def tasks(db: Database) -> list[TaskTrend]:
    """The slowest, slowest first."""
    by_task = defaultdict(list)
    for stored in runs.newest_timed(db, _RESULTS):
        if stored.result.task != policy.SETUP or stored.result.secs >= 1:
            by_task[stored.result.task].append(stored)
    trends = []
    for name, newest_first in by_task.items():
        results = tuple(newest_first[:LENGTHS_EACH][::-1])
        usual = forecast.usual(
            [stored.result.secs for stored in results if stored.result.state == "passed"]
        )
        trends.append(TaskTrend(name, results, usual))
    return sorted(trends, key=lambda trend: -(trend.usual or trend.results[-1].result.secs))[
        :_TASKS
    ]
