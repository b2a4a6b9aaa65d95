"""Reads the store's runs and results into the core's types. It interprets none of them."""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import cast

from sluice.decide import lineage, model
from sluice.decide.model import SETUP
from sluice.decide.schedule import overload
from sluice.model.records import Submission
from sluice.model.results import StoredResult
from sluice.model.runs import Run
from sluice.store import run_results, runs, submissions
from sluice.store.database import Database

_RECENT_RUNS = 60


class FactLoader:
    """All that has been run for the front of one queue, as it bears on today's tip."""

    def __init__(
        self,
        db: Database,
        tip: str,
        front: list[Submission],
        going: list[Run],
        cache: dict[int, list[StoredResult]],
    ) -> None:
        target, since = front[0].target, min(s.submitted for s in front)
        self._landed = submissions.landed_since(db, target, since)
        self.landings = _landings_up_to(tip, self._landed)
        self.tips = frozenset({tip, *(step.onto for step in self.landings)})
        """Today's tip, and the earlier ones that only landings have moved on from."""
        self._former = {tip, *(landed.landed_as or "" for landed in self._landed)}
        found = runs.holding(db, [s.number for s in front]) + runs.on_commits(db, target, self.tips)
        self.stored = {run.id: run for run in sorted(found + going, key=lambda run: run.id)}
        self._results = self._load(db, cache)

    def forget(self, commits: Collection[str]) -> None:
        """Drop the runs of commits that git has lost. They prove nothing of ones built anew."""
        self.stored = {id: run for id, run in self.stored.items() if run.commit not in commits}

    def combination(self, run: Run) -> model.Combination:
        return _combination(run, self._former)

    def landed_past(self, submission: Submission) -> set[int]:
        return {landed.number for landed in self._landed if landed.rank > submission.rank}

    def runs(self, now: float) -> dict[int, model.RunFacts]:
        return {id: _run(run, self._former, now) for id, run in self.stored.items()}

    def results(self, among: dict[int, model.RunFacts]) -> list[model.Observation]:
        found = (_result(run, result) for id, run in among.items() for result in self._results[id])
        return sorted(found, key=lambda result: result.ended)

    def active(self, going: Sequence[Run], now: float) -> list[model.ActiveRun]:
        found = []
        for stored in going:
            run, results = _run(stored, self._former, now), self._results.get(stored.id, [])
            done = {each.result.task for each in results}
            left = None if run.tasks is None else tuple(t for t in run.tasks if t not in done)
            progressed = max([run.started, *(result.ended for result in results)])
            found.append(model.ActiveRun(run, left, progressed, is_set_up=SETUP in done))
        return found

    def _load(
        self, db: Database, cache: dict[int, list[StoredResult]]
    ) -> dict[int, list[StoredResult]]:
        """An ended run's results seldom change, so `cache` keeps them from round to round."""
        results: dict[int, list[StoredResult]] = {id: [] for id in self.stored if id not in cache}
        for result in run_results.results_of(db, list(results)):
            results[result.run].append(result)
        results |= {id: cache[id] for id in self.stored if id in cache}
        cache.clear()
        cache |= {id: results[id] for id, run in self.stored.items() if run.ended is not None}
        return results


def landings_since(db: Database, submission: Submission, tip: str) -> list[model.LandingStep]:
    """The landings that led to `tip` while the submission was queued, oldest first."""
    return _landings_up_to(
        tip, submissions.landed_since(db, submission.target, submission.submitted)
    )


def _landings_up_to(tip: str, landed: Iterable[Submission]) -> list[model.LandingStep]:
    steps = (model.LandingStep(s.number, s.landed_on or "", s.landed_as or "") for s in landed)
    return lineage.landings_up_to(tip, steps)


def overload_limits(db: Database, now: float) -> dict[str, int]:
    """By worker, from the repository's latest runs."""
    first = runs.newest_id(db) - _RECENT_RUNS
    if not (results := run_results.of_timed_out_tasks(db, first)):
        return {}
    recent = {run.id: _run(run, (), now) for run in runs.started_from(db, first)}
    found = [_result(recent[result.run], result) for result in results]
    return overload.limits(list(recent.values()), found, now)


def _combination(run: Run, tips: Container[str]) -> model.Combination:
    return lineage.combination(run.base, run.chain, "new" if run.trial else "old", tips)


def _run(run: Run, tips: Container[str], now: float) -> model.RunFacts:
    state = run.how or ("waiting" if run.started is None else "going")
    if state not in ("finished", "timeout") and (run.cancelled or (run.how and not run.started)):
        state = "cancelled"
    return model.RunFacts(
        id=run.id,
        combination=_combination(run, tips),
        purpose=cast(model.Purpose, run.purpose),
        tasks=run.tasks,
        started=run.started or now,
        state=cast(model.RunState, state),
        host=run.worker,
        alone=run.alone,
        assigned=run.assigned,
        ended=run.ended,
        reason=run.reason,
        hang=run.hang,
    )


def _result(run: model.RunFacts, stored: StoredResult) -> model.Observation:
    return model.Observation(run, stored.result, stored.ended, stored.overlapped)
