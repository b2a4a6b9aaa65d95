"""Turns the core's starts and cancels into orders that any host can carry out."""

from collections.abc import Sequence

from sluice.decide.model import SETUP, Cancel, Start
from sluice.decide.schedule.capacity import Capacity
from sluice.model.graphs import start_order
from sluice.model.jobs import Job, Order
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.queue import driver_log
from sluice.queue.rounds.builder import Candidate
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import run_results, runs


class Dispatcher:
    def __init__(
        self, context: TargetContext, head: Submission, capacity: Capacity, history: TaskHistory
    ) -> None:
        self._context, self._head, self._builder = context, head, context.builder
        self._capacity, self._history, self._tip = capacity, history, context.builder.tip

    def dispatch(
        self,
        going: list[Run],
        cancels: Sequence[Cancel],
        starts: Sequence[tuple[Start, Candidate]],
        now: float,
    ) -> list[Run]:
        """Returns the runs that are going afterwards."""
        db, reasons = self._context.db, dict(cancels)
        cancelled = [run for run in going if run.id in reasons]
        for run in cancelled:
            if not run.hang:
                self._capacity.release(run.worker)
        assigned = [
            found for start, candidate in starts if (found := self._assign(start, candidate, now))
        ]
        self._context.lander.share_commits(self._tip, [r.commit for r, _ in assigned if r.chain])
        if not (cancelled or assigned):
            return going
        with db.writing():
            for run in cancelled:
                runs.change(db, run.id, cancelled=True)
            added = [run_results.add_run(db, run, order) for run, order in assigned]
        for run in cancelled:
            self._context.outcomes.log(driver_log.cancellation(run, reasons[run.id]))
        for run in added:
            self._context.outcomes.log(driver_log.start(run))
        return [run for run in going if run.id not in reasons] + added

    def _assign(self, start: Start, candidate: Candidate, now: float) -> tuple[Run, Order] | None:
        tip, history = self._tip, self._history
        is_tied = start.purpose in ("repeat", "control") and len(start.hosts or ()) == 1
        if (worker := self._capacity.take(history.cores_per_run, start.hosts, is_tied)) is None:
            return None
        required = self._builder.requirements(candidate, start.policy)
        job, tasks = self._job(start, candidate, required.tasks)
        run = Run(
            id=0,
            target=tip.target,
            check=self._head.number if self._head.is_check else None,
            base=start.former_tip or tip.commit,
            chain=candidate.chain,
            commit=candidate.commit,
            key=required.key,
            purpose=start.purpose,
            trial=start.policy == "new",
            alone=start.alone,
            timeout=job.timeout,
            length=history.length(tasks, ordered=True),
            host=history.host_names[worker],
            worker=worker,
            assigned=now,
            tasks=tasks,
        )
        keys = dict(required.input_keys)
        return run, Order(0, job, keys)

    def _job(
        self, start: Start, candidate: Candidate, planned: tuple[str, ...] | None
    ) -> tuple[Job, tuple[str, ...] | None]:
        """The job, and what it will execute, unless a task runner has yet to plan that."""
        tip, policy = self._tip, self._builder.policy(candidate, start.policy)
        under = start.former_tip or tip.commit
        # A new policy is tried on every task, whatever the change touches.
        base = None if start.policy == "new" else under
        asked = tuple(task for task in start.tasks if task != SETUP)
        timeout = tip._replace(policy=policy).settings.timeout
        job = Job(
            candidate.commit, base, policy.source, timeout, asked, target=tip.target, tip=under
        )
        job = job._replace(passed=tuple(sorted(start.passed)), order=asked, fresh=start.fresh)
        is_gate = start.purpose == "gate"
        if not policy.tasks:
            return (job._replace(only=None), None) if is_gate else (job, start.tasks)
        executed = policy.with_needs(task for task in asked if task in policy.tasks)
        if start.policy == "old":
            order = self._history.order(executed, asked)
        else:
            waits = {n: t.needs + t.after for n, t in policy.tasks.items() if n in executed}
            order = tuple(start_order(waits, asked))
        return job._replace(only=planned if is_gate else asked, order=order), order or (SETUP,)
