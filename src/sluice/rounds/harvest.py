"""Copies what a run has reported into the store."""

from sluice.policy import SETUP
from sluice.rounds.keys import task_key
from sluice.runs import slots
from sluice.runs.folder import RunFolder
from sluice.runs.model import Ending, Outcome
from sluice.runs.tails import tail_of
from sluice.store import history, runs
from sluice.store.database import Database
from sluice.store.records import Order, Result, Run


class Harvester:
    """For one run. Each call adds only what is new, so a later driver can start over."""

    def __init__(self, db: Database, run: Run, order: Order, folder: RunFolder) -> None:
        self._db, self._run, self._order, self._folder = db, run, order, folder
        self._stored = {result.task: result.state for result in runs.results_of(db, [run.id])}

    @property
    def is_complete(self) -> bool:
        return self._run.tasks is not None and self._stored.keys() >= set(self._run.tasks)

    def collect(self, now: float, ending: Ending | None) -> None:
        db, run = self._db, self._run
        outcomes = [o for o in self._folder.outcomes() if o.task not in self._stored]
        # Only the ending, a moment later, tells which limit the run went past.
        if not ending and (not outcomes or any(outcome.timed_out for outcome in outcomes)):
            return
        overlapped = self._overlapped()
        results = [self._result(outcome, now, overlapped, ending) for outcome in outcomes]
        planned = None
        if any(result.task == SETUP and result.state == "passed" for result in results):
            planned, absent = self._planned(now)
            results += absent
        stored = self._stored | {result.task: result.state for result in results}

        with db.writing():
            if runs.order_of(db, run.id) is None:
                return  # the leader gave this run up for lost, so its word no longer counts
            if planned is not None:
                runs.change(db, run.id, tasks=planned)
            for result in results:
                runs.RESULTS.insert(db, result)
                if result.state == "passed" and not run.trial:
                    history.add_length(db, run.target, result.task, result.secs)
            if ending:
                details = {"reason": ending.reason, "cpu_secs": ending.cpu_secs, "cleared": True}
                runs.end(db, run.id, now, ending.how, **details)
                is_whole = run.purpose == "gate" and not (run.trial or self._order.job["passed"])
                if is_whole and ending.how == "finished" and "failed" not in stored.values():
                    history.add_length(db, run.target, history.WHOLE_RUN, ending.secs)
        self._stored = stored
        if planned is not None:
            self._run = run._replace(tasks=planned)

    def _overlapped(self) -> bool:
        return slots.overlapped(self._folder.path)

    def _tail(self, outcome: Outcome) -> str:
        return tail_of(self._folder, outcome)

    def _result(self, outcome: Outcome, now: float, overlapped: bool, end: Ending | None) -> Result:
        run, task, timed_out = self._run, outcome.task, outcome.timed_out
        tail = self._tail(outcome) if outcome.state == "failed" else ""
        if timed_out and end and end.how == "timeout":
            timed_out = end.secs >= run.timeout  # or else it printed too much
            if not tail.endswith(end.reason):
                tail = f"{tail}\nsluice: {end.reason}".lstrip()
        return Result(
            run=run.id,
            task=task,
            key=None if task == SETUP else self._order.keys.get(task) or task_key(run.key, task),
            state=outcome.state,
            started=min(now, (run.started or now) + outcome.began),
            ended=now,
            secs=outcome.secs,
            exit_code=outcome.exit_code,
            timed_out=timed_out,
            overlapped=overlapped,
            flaked=outcome.flaked,
            tail=tail,
        )

    def _planned(self, now: float) -> tuple[tuple[str, ...] | None, list[Result]]:
        """What a task runner planned for a gate; for any other run, what it did not find."""
        run, plan = self._run, self._folder.plan()
        if plan is None:
            return None, []  # it was damaged, and another run will have to plan
        names = tuple(task.name for task in plan.tasks)
        if run.tasks is None:
            return names, []
        absent = set(run.tasks) - {*names, SETUP}
        return None, [Result(run.id, t, None, "absent", run.started or now, now) for t in absent]
