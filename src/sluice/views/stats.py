"""Statistics and trends: time to land, slot use, and slow, failing and flaky tasks."""

import statistics
from collections import Counter, defaultdict
from typing import NamedTuple

from sluice.model import durations, forecast
from sluice.model.graphs import SETUP
from sluice.model.records import SHOWN_AS, Submission
from sluice.model.results import StoredResult
from sluice.model.text import one_line
from sluice.store import run_results, submissions
from sluice.store.database import Database
from sluice.views.wording import joined

_SHOWN = 5
_LANDINGS, _RESULTS = 100, 3000
_TASKS, LENGTHS_EACH = 12, 30


class TaskStats(NamedTuple):
    name: str
    runs: int
    mean_secs: float | None
    """Of the times that it passed."""
    failures: int
    flakes: int


class Stats(NamedTuple):
    period_secs: float
    outcomes: dict[str, int]
    land_median_secs: float | None
    land_p90_secs: float | None
    runs: int
    slot_secs: float
    cancelled_slot_secs: float
    tasks: list[TaskStats]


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


def read(db: Database, period: float) -> Stats:
    with db.reading():
        since = db.now() - period
        ended = db.rows(
            "SELECT state, ended - submitted, landed_on IS NOT NULL FROM submissions"
            " WHERE ended >= ? AND +number > 0",
            since,
        )
        slots = db.rows(
            "SELECT how, COUNT(*), SUM(ended - started) FROM runs"
            " WHERE ended >= ? AND started IS NOT NULL GROUP BY how",
            since,
        )
        tasks = db.rows(
            "SELECT task, COUNT(*), AVG(CASE WHEN state = 'passed' THEN secs END),"
            " SUM(CASE WHEN state = 'failed' THEN 1 ELSE 0 END), SUM(flaked) FROM results"
            " WHERE ended >= ? AND state IN ('passed', 'failed') AND secs > 0"
            " GROUP BY task ORDER BY task",
            since,
        )
    waits = [secs for _, secs, landed in ended if landed]
    median, p90 = _median_and_p90(waits) if waits else (None, None)
    counted = (
        SHOWN_AS.get(state, state) for state, _, moved in ended if moved or state != "landed"
    )
    return Stats(
        period_secs=period,
        outcomes=dict(Counter(counted).most_common()),
        land_median_secs=median,
        land_p90_secs=p90,
        runs=sum(count for _, count, _ in slots),
        slot_secs=sum(secs for _, _, secs in slots),
        cancelled_slot_secs=sum(secs for how, _, secs in slots if how == "cancelled"),
        tasks=[TaskStats._make(row) for row in tasks],
    )


def landings(db: Database, target: str) -> Landings | None:
    landed = submissions.newest_landed(db, target, _LANDINGS)[::-1]
    if not landed:
        return None
    secs = [(each.ended or 0) - each.submitted for each in landed]
    return Landings(tuple(landed), tuple(secs), *_median_and_p90(secs))


def task_trends(db: Database) -> list[TaskTrend]:
    """The slowest, slowest first."""
    by_task = defaultdict(list)
    for stored in run_results.newest_timed(db, _RESULTS):
        if stored.result.task != SETUP or stored.result.secs >= 1:
            by_task[stored.result.task].append(stored)
    trends = []
    for name, newest_first in by_task.items():
        results = tuple(newest_first[:LENGTHS_EACH][::-1])
        passes = [stored.result.secs for stored in results if stored.result.state == "passed"]
        trends.append(TaskTrend(name, results, forecast.usual(passes)))
    trends.sort(key=lambda trend: -(trend.usual or trend.results[-1].result.secs))
    return trends[:_TASKS]


def _median_and_p90(waits: list[float]) -> tuple[float, float]:
    return statistics.median(waits), sorted(waits)[(len(waits) * 9 - 1) // 10]


def document(stats: Stats) -> dict[str, object]:
    tasks = [task._asdict() for task in stats.tasks]
    return {"schema": "sluice/stats@1", **stats._asdict(), "tasks": tasks}


def report(stats: Stats) -> list[str]:
    clock = durations.elapsed
    rows = {"outcomes": joined(*(f"{n} {state}" for state, n in stats.outcomes.items())) or "none"}
    if stats.land_median_secs is not None:
        slowest = clock(stats.land_p90_secs or 0)
        rows["time to land"] = f"median {clock(stats.land_median_secs)} · 9 in 10 within {slowest}"
    if stats.runs:
        count = f"{stats.runs} run" + "s" * (stats.runs != 1)
        wasted = stats.cancelled_slot_secs / (stats.slot_secs or 1)
        rows["slot use"] = f"{clock(stats.slot_secs)} in {count} · {wasted:.0%} cancelled"
    slow = sorted(stats.tasks, key=lambda task: -(task.mean_secs or 0))[:_SHOWN]
    failing = sorted(stats.tasks, key=lambda task: -task.failures)[:_SHOWN]
    flaky = sorted(stats.tasks, key=lambda task: -task.flakes)[:_SHOWN]
    rows["slowest"] = ", ".join(f"{t.name} {clock(t.mean_secs)}" for t in slow if t.mean_secs)
    rows["most failing"] = ", ".join(
        f"{t.name} {t.failures}/{t.runs}" for t in failing if t.failures
    )
    rows["flaky"] = ", ".join(f"{t.name} {t.flakes}/{t.runs}" for t in flaky if t.flakes)
    return [f"{name:14}{one_line(text)}" for name, text in rows.items() if text]
