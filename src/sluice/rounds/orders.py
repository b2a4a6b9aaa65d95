"""Turns the planner's wishes to start and cancel runs into orders that any host can carry out."""

from typing import NamedTuple

from sluice import targets
from sluice.errors import SluiceError
from sluice.planner.model import Combination, Facts, Start
from sluice.policy import NEW_POLICY, SETUP
from sluice.rounds.builder import Built, Needs
from sluice.rounds.capacity import Capacity
from sluice.rounds.habits import Habits
from sluice.rounds.record import Record
from sluice.rounds.setting import Setting
from sluice.runs.model import Job
from sluice.store import runs
from sluice.store.records import Order, Run, Submission


class _Work(NamedTuple):
    job: Job
    tasks: tuple[str, ...] | None
    """What it will execute, where that is known before a task runner has planned."""
    trial: bool = False


class Dispatcher:
    def __init__(
        self, setting: Setting, head: Submission, record: Record, capacity: Capacity, habits: Habits
    ) -> None:
        self._setting, self._head, self._record = setting, head, record
        self._capacity, self._habits, self._tip = capacity, habits, setting.builder.tip

    def dispatch(
        self, cancels: set[int], starts: list[tuple[Start, Built]], facts: Facts
    ) -> list[Run]:
        """Returns the runs that are going afterwards."""
        db, going = self._setting.db, self._record.going
        for run in going:
            if run.id in cancels:
                self._capacity.release(run)
        assigned = [
            found for start, built in starts if (found := self._assign(start, built, facts))
        ]
        self._setting.mover.share_commits(self._tip, [run.commit for run, _ in assigned])
        if not (cancels or assigned):
            return going
        with db.writing():
            for id in cancels:
                runs.change(db, id, cancelled=True)
            added = [runs.add(db, run, order) for run, order in assigned]
        return [run for run in going if run.id not in cancels] + added

    def stand_in(self, start: Start) -> str | None:
        """For a new policy's control, the task to run under the old one: that which failed."""
        if start.members or NEW_POLICY not in start.tasks or self._head.new_policy:
            return None
        return self._record.failed_on_trial()

    def _assign(self, start: Start, built: Built, facts: Facts) -> tuple[Run, Order] | None:
        witness = self._record.witnesses.get(start.tasks[0]) if start.purpose == "control" else None
        if (worker := self._capacity.take(self._habits.cores_per_run, witness)) is None:
            return None
        tip, needs = self._tip, self._setting.builder.needs(built)
        combination = Combination(facts.tip, start.members)
        latest = {r.task: r.passed for r in facts.results if r.combination == combination}
        passed = tuple(task for task in latest if latest[task] and start.purpose == "gate")
        job, tasks, trial = self._work(start, built, needs, passed)
        run = Run(
            id=0,
            target=tip.target,
            check=self._head.number if self._head.is_check else None,
            base=tip.commit,
            chain=built.chain,
            commit=built.commit,
            key=needs.key,
            purpose=start.purpose,
            trial=trial,
            alone=start.alone,
            timeout=job.timeout,
            length=self._habits.length(tasks, ordered=True),
            host=worker.host,
            worker=worker.id,
            assigned=facts.now,
            tasks=tasks,
        )
        keys = dict(needs.input_keys)
        return run, Order(0, job._asdict(), keys, tip.policy_id, tip.settings.flaky)

    def _work(self, start: Start, built: Built, needs: Needs, passed: tuple[str, ...]) -> _Work:
        tip, gate = self._tip, start.purpose == "gate"
        fresh = start.purpose in ("repeat", "control")
        job = Job("", built.commit, tip.commit, "", tip.settings.timeout, fresh=fresh)
        if task := self.stand_in(start):
            job = job._replace(policy=tip.require_policy().source, only=(task,))
            return _Work(job, (NEW_POLICY,), trial=True)

        wanted = needs.tasks if gate else start.tasks
        lacking = [task for task in wanted or () if task not in passed]
        if NEW_POLICY in lacking and (len(lacking) == 1 or start.tasks == (NEW_POLICY,)):
            brought = targets.policy_at(self._setting.repo, built.commit, tip.target)[1]
            if isinstance(brought, SluiceError):
                raise brought
            return _Work(job._replace(base=None, policy=brought.source), (NEW_POLICY,), trial=True)

        policy = tip.require_policy()
        only = tuple(task for task in wanted or () if task not in (SETUP, NEW_POLICY))
        job = job._replace(policy=policy.source, only=only, passed=passed, order=start.tasks)
        if not policy.tasks:
            return _Work(job._replace(only=None), None) if gate else _Work(job, start.tasks)
        executed = policy.with_needs(task for task in lacking if task in policy.tasks)
        order = self._habits.order(executed, start.tasks)
        return _Work(job._replace(order=order), order or (SETUP,))
