"""Copies what a run has reported into the store, and learns from it."""

from sluice.policy import NEW_POLICY, SETUP
from sluice.rounds.keys import task_key
from sluice.runners import output
from sluice.runs import checkouts, slots
from sluice.runs.folder import RunFolder
from sluice.runs.model import Ending, Outcome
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
        overlapped = slots.overlapped(self._folder.path)
        results = [self._result(outcome, now, overlapped, ending) for outcome in outcomes]
        planned = None
        if any(r.task == SETUP and r.state == "passed" for r in results) and not run.trial:
            planned, absent = self._planned(now)
            results += absent
        stored = self._stored | {result.task: result.state for result in results}
        passed = bool(ending and ending.how == "finished" and "failed" not in stored.values())
        if run.trial and passed:
            key = task_key(run.key, NEW_POLICY)
            results.append(Result(run.id, NEW_POLICY, key, "passed", run.started or now, now))

        with db.writing():
            if runs.order_of(db, run.id) is None:
                return  # the leader gave this run up for lost, so its word no longer counts
            if planned is not None:
                runs.change(db, run.id, tasks=planned)
            for result in results:
                runs.RESULTS.insert(db, self._learn(result))
            if ending:
                details = {"reason": ending.reason, "cpu_secs": ending.cpu_secs, "cleared": True}
                runs.end(db, run.id, now, ending.how, **details)
                if passed and run.purpose == "gate" and not self._order.job["passed"]:
                    history.add_length(db, run.target, history.WHOLE_RUN, ending.secs)
        self._stored = stored
        if planned is not None:
            self._run = run._replace(tasks=planned)

    def _result(self, outcome: Outcome, now: float, overlapped: bool, end: Ending | None) -> Result:
        run, task, tail = self._run, outcome.task, ""
        if outcome.state == "failed":
            tail = output.tail(self._folder.plan(), self._folder.log, task)
            tail = checkouts.without_root(tail)
            if outcome.timed_out and end and not tail.endswith(end.reason):
                tail = f"{tail}\nsluice: {end.reason}".lstrip()
        counts = not run.trial and task != SETUP
        return Result(
            run=run.id,
            task=task,
            key=self._order.keys.get(task) or task_key(run.key, task) if counts else None,
            state=outcome.state,
            started=min(now, (run.started or now) + outcome.began),
            ended=now,
            secs=outcome.secs,
            exit_code=outcome.exit_code,
            timed_out=bool(outcome.timed_out and end and end.secs >= run.timeout),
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

    def _learn(self, result: Result) -> Result:
        db, run, task = self._db, self._run, result.task
        if result.state != "passed" or task == NEW_POLICY or run.trial:
            return result
        history.add_length(db, run.target, task, result.secs)
        policy_id = self._order.policy_id
        known = history.sharing_of(db, policy_id, run.host, task)
        failures = history.earlier_failures(db, run, task)
        collided = [host for host, overlapped in failures if overlapped]
        if collided and not result.overlapped and task not in self._order.flaky and known != "safe":
            history.set_sharing(db, policy_id, collided[-1], task, "collides")
            return result
        if known is None and result.overlapped and self._passed_beside_another(result):
            history.set_sharing(db, policy_id, run.host, task, "safe")
        return result._replace(flaked=result.flaked or bool(failures))

    def _passed_beside_another(self, result: Result) -> bool:
        """A brush at the edges proves nothing: a task may hold its port only in the middle."""
        start, end = result.started, result.started + result.secs
        return any(
            min(end, other_end) - max(start, other_start)
            > 0.8 * max(end - start, other_end - other_start)
            for other_start, other_end in history.passes_around(self._db, self._run, result)
        )
