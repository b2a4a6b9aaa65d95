"""Turns the store's runs and results into the planner's terms."""

from collections.abc import Collection, Iterator

from sluice.planner import model
from sluice.planner.model import Combination
from sluice.policy import NEW_POLICY
from sluice.store import runs, submissions
from sluice.store.database import Database
from sluice.store.records import Result, Run, Submission


class Record:
    """All that has been run for the front of one queue, as it bears on today's tip."""

    def __init__(
        self,
        db: Database,
        tip: str,
        front: list[Submission],
        going: list[Run],
        workers: Collection[str],
        cache: dict[int, list[Result]],
    ) -> None:
        target, since = front[0].target, min(s.submitted for s in front)
        self.tip, self.going = tip, going
        self._landed = {s.landed_as or "": s for s in submissions.landed_since(db, target, since)}
        self._tips = tips = {tip, *(s.landed_on or "" for s in self._landings())}
        found = runs.holding(db, [s.number for s in front]) + runs.on_commits(db, target, tips)
        self.runs = {run.id: run for run in sorted(found + going, key=lambda run: run.id)}
        self._results = self._load(db, cache)
        self._workers = workers
        self.witnesses = self._find_witnesses({s.number for s in front})

    def forget(self, commits: Collection[str]) -> None:
        """What was tested on a commit that git has lost proves nothing of one built anew."""
        self.runs = {id: run for id, run in self.runs.items() if run.commit not in commits}

    def combination(self, run: Run) -> Combination:
        for index in range(len(run.chain), 0, -1):
            commit = run.chain[index - 1].commit
            if commit == self.tip or commit in self._landed:
                return Combination(commit, run.members[index:])
        return Combination(run.base, run.members)

    def descends_from(self, base: str) -> bool:
        """Whether only the queue's own landings lie between `base` and today's tip."""
        return base in self._tips

    def former_tips(self, submission: Submission) -> frozenset[str]:
        tips = set()
        for landed in self._landings():
            if landed.rank < submission.rank:
                break
            tips.add(landed.landed_on or "")
        return frozenset(tips)

    def results(self) -> list[model.Result]:
        found = (result for run in self.runs.values() for result in self._results_of(run))
        return sorted(found, key=lambda result: result.ended)

    def going_runs(self, now: float) -> list[model.Going]:
        found = []
        for run in self.going:
            results, started = self._results[run.id], run.started or now
            done = {result.task for result in results}
            left = None if run.tasks is None else tuple(t for t in run.tasks if t not in done)
            task_started = max([started, *(result.ended for result in results)])
            found.append(
                model.Going(run.id, self.combination(run), left, started, task_started, run.alone)
            )
        return found

    def failed_on_trial(self) -> str | None:
        """The task that last failed under a policy that a submission brings."""
        results = (r for run in self.runs.values() if run.trial for r in self._results[run.id])
        return [None, *(result.task for result in results if result.state == "failed")][-1]

    def losses(self, submission: Submission) -> list[Run]:
        """Its latest runs, if they were lost one after another. A reboot loses several as one."""
        streak: list[Run] = []
        for run in self.runs.values():
            for_tip = not run.chain and run.assigned >= submission.submitted
            if submission.number not in run.members and not for_tip:
                continue
            failed = any(result.state == "failed" for result in self._results[run.id])
            if failed or run.how in ("finished", "timeout"):
                streak = []
            elif run.how == "lost" and run.started and not run.cancelled:
                if streak and run.assigned < (streak[-1].ended or 0):
                    continue
                streak.append(run)
        return streak

    def _results_of(self, run: Run) -> Iterator[model.Result]:
        combination = self.combination(run)
        for result in self._results[run.id]:
            passed, task = result.state != "failed", result.task
            if run.trial and passed and task != NEW_POLICY:
                continue
            if not passed and run.worker not in self._workers:
                continue  # no control can be had on a host that has gone
            fresh = result.state != "replayed" or run.purpose in ("control", "repeat")
            # A pass on one host says nothing of the health of another.
            fresh = fresh and (not passed or self.witnesses.get(task, run.worker) == run.worker)
            yield model.Result(
                combination,
                NEW_POLICY if run.trial else task,
                passed,
                result.started if fresh else 0.0,
                result.ended,
                result.overlapped,
                run.id,
            )

    def _find_witnesses(self, live: set[int]) -> dict[str, str]:
        """For each task that a lone submission has failed, the worker where it last did."""
        witnesses: dict[str, str] = {}
        for run in self.runs.values():
            members = self.combination(run).members
            if len(members) == 1 and members[0] in live and run.worker in self._workers:
                failures = (r.task for r in self._results[run.id] if r.state == "failed")
                witnesses |= dict.fromkeys(failures, run.worker)
        return witnesses

    def _landings(self) -> Iterator[Submission]:
        """Those that led to today's tip, newest first."""
        commit = self.tip
        while landed := self._landed.get(commit):
            yield landed
            commit = landed.landed_on or ""

    def _load(self, db: Database, cache: dict[int, list[Result]]) -> dict[int, list[Result]]:
        """An ended run's results never change, so `cache` keeps them from round to round."""
        results: dict[int, list[Result]] = {id: [] for id in self.runs if id not in cache}
        for result in runs.results_of(db, list(results)):
            results[result.run].append(result)
        results |= {id: cache[id] for id in self.runs if id in cache}
        cache.clear()
        cache |= {id: results[id] for id, run in self.runs.items() if run.ended is not None}
        return results
