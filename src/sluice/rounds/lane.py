"""One round for one queue: gather facts, call the planner, carry out its actions.

A lane is a target's queue, or a single `sluice check` that lands nowhere.
"""

from collections.abc import Callable
from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.planner.model import (
    Action,
    Blame,
    Cancel,
    Combination,
    Entry,
    Facts,
    Land,
    Members,
    Result,
    Start,
)
from sluice.planner.plan import plan
from sluice.policy import NEW_POLICY
from sluice.rounds import orders, reasons, verdicts
from sluice.rounds.builder import Builder, Built
from sluice.rounds.capacity import Capacity
from sluice.rounds.habits import Habits
from sluice.rounds.lineup import Lineup, Surveyor
from sluice.rounds.mover import Mover
from sluice.rounds.record import Record
from sluice.store import records, runs, submissions
from sluice.store.database import Database
from sluice.store.records import Order, Run, Submission

_MOST_LOSSES = 3


class Setting(NamedTuple):
    """What the lanes of one target share."""

    repo: Repository
    db: Database
    mover: Mover
    builder: Builder
    surveyor: Surveyor
    now: Callable[[], float]


class Round:
    def __init__(
        self,
        setting: Setting,
        queue: list[Submission],
        going: list[Run],
        capacity: Capacity,
        habits: Habits,
        slots: int,
        cache: dict[int, list[records.Result]],
    ) -> None:
        self._setting, self._db, self._builder = setting, setting.db, setting.builder
        self._queue = {submission.number: submission for submission in queue}
        self._going, self._capacity, self._habits = going, capacity, habits
        self._slots, self._cache, self._tip = slots, cache, setting.builder.tip
        self._considered: dict[Members, Built] = {(): self._builder.bare_tip}
        self._unbuildable: set[Members] = set()
        self._granted: list[Result] = []

    def play(self) -> bool:
        """Returns whether something was settled, which calls for another round at once."""
        queue, batch = list(self._queue.values()), self._tip.settings.batch
        most = max(batch + self._slots, 2 * self._slots)
        front = queue[: 2 * most]
        self._record = record = Record(
            self._db, self._tip.commit, front, self._going, self._capacity.workers, self._cache
        )
        tested = [run for run in record.runs.values() if record.combination(run).base == record.tip]
        commits = [s.commit for s in front] + [run.commit for run in tested if run.chain]
        gone = self._setting.mover.hold_commits(self._tip, commits)
        if orphan := next((s for s in front if s.commit in gone), None):
            verdicts.give_up(self._db, orphan, f"its commit {orphan.commit} can no longer be found")
            return True
        record.forget(gone)
        self._builder.remember(run for run in tested if run.commit not in gone)
        lineup = self._setting.surveyor.line_up(front, most)
        if lineup.settled:
            return True
        ready = [self._queue[number] for number in lineup.ready]
        if ready and (lost := record.losses(ready[0]))[_MOST_LOSSES - 2 :]:
            # Something in the batch may be what kills its runs, so take them one at a time.
            ready = ready[:1]
            if len(lost) >= _MOST_LOSSES and len(record.combination(lost[-1]).members) <= 1:
                why = f"{len(lost)} runs in a row were lost; the last because {lost[-1].reason}"
                verdicts.give_up(self._db, ready[0], why, lost[-1].id)
                return True
        for members in {record.combination(run).members for run in tested}:
            if all(number in lineup.ready for number in members):
                self._consider(members)
        self._consider(tuple(s.number for s in ready[:1]))

        while True:
            facts = self._gather(ready)
            actions = plan(facts)
            if verdict := next((a for a in actions if isinstance(a, Land | Blame)), None):
                self._settle(verdict)
                return True
            surprises = [self._learn(a, facts) for a in actions if isinstance(a, Start)]
            if not any(surprises):
                self._reschedule(actions, facts)
                self._explain(lineup, facts)
                return False

    def _consider(self, members: Members) -> Built | None:
        if members not in self._considered and members not in self._unbuildable:
            if built := self._builder.build([self._queue[number] for number in members]):
                self._considered[members] = built
            else:
                self._unbuildable.add(members)
        return self._considered.get(members)

    def _gather(self, ready: list[Submission]) -> Facts:
        record, now = self._record, self._setting.now()
        results = record.results() + self._granted
        needs = {
            Combination(record.tip, members): self._builder.needs(built)
            for members, built in self._considered.items()
        }
        plans = {c: frozenset(n.tasks) for c, n in needs.items() if n.tasks is not None}
        # A combination's own result, above all a failure, outranks a pass from elsewhere.
        own = {(result.combination, result.task) for result in results}
        replays = []
        for combination, each in needs.items():
            tasks = each.input_keys if each.tasks is None else each.tasks
            keys = {each.key_of(task): task for task in tasks if (combination, task) not in own}
            for key, run in runs.passes(self._db, keys).items() if keys else ():
                replays.append(Result(combination, keys[key], True, 0.0, 0.0, run=run))
        named = [t for plan in plans.values() for t in sorted(plan)] + [r.task for r in results]
        return Facts(
            now=now,
            tip=record.tip,
            queue=[
                Entry(s.number, s.submitted, self._parent(s), record.former_tips(s)) for s in ready
            ],
            tasks=self._habits.tasks(named),
            plans=plans,
            results=replays + results,
            going=record.going_runs(now),
            slots=self._slots,
            batch=self._tip.settings.batch,
            jobs=self._habits.jobs,
            unbuildable=frozenset(self._unbuildable),
        )

    def _parent(self, submission: Submission) -> int | None:
        return submission.after if submission.after in self._queue else None

    def _learn(self, start: Start, facts: Facts) -> bool:
        """Build what is to be started. Returns whether the planner must think again."""
        combination = Combination(facts.tip, start.members)
        known = start.members in self._considered
        if (built := self._consider(start.members)) is None:
            return start.members not in facts.unbuildable
        needs = self._builder.needs(built)
        tries_nothing = (
            start.purpose != "gate" and NEW_POLICY in start.tasks and not needs.new_policy
        )
        if tries_nothing and not self._stand_in(start):
            now = self._setting.now()
            self._granted.append(Result(combination, NEW_POLICY, True, now, now))
            return True
        if known or needs.tasks is None:
            return False
        replayed = runs.passes(self._db, [needs.key_of(task) for task in needs.tasks])
        return bool(replayed) or set(needs.tasks) != facts.tasks.keys() or not needs.tasks

    def _stand_in(self, start: Start) -> str | None:
        """For a new policy's control, the task to run under the old one: that which failed."""
        head = next(iter(self._queue.values()))
        if start.members or NEW_POLICY not in start.tasks or head.new_policy:
            return None
        return self._record.failed_on_trial()

    def _settle(self, verdict: Land | Blame) -> None:
        mover = self._setting.mover
        if isinstance(verdict, Blame):
            # A verdict on a remote tip that has since moved would be stale.
            if not self._tip.remote or mover.tip(fetch=True).commit == self._tip.commit:
                verdicts.blame(self._db, self._queue[verdict.number], verdict)
            return
        built = self._considered[verdict.members]
        run = self._proof(built)
        if built.last and built.last.is_check:
            with self._db.writing():
                submissions.settle(self._db, built.last.number, "passed", run=run)
        else:
            mover.land(self._tip, built, run)

    def _proof(self, built: Built) -> int | None:
        """Check, apart from the planner, that this very tree has passed; return the last run."""
        needs = self._builder.needs(built)
        keys = {needs.key_of(task) for task in needs.tasks or ()}
        passes = runs.passes(self._db, keys)
        if needs.tasks is None or passes.keys() != keys:
            raise RuntimeError(f"the planner would land {built.commit}, which has not passed")
        own = (run.id for run in self._record.runs.values() if run.commit == built.commit)
        return max(passes.values() or own, default=None)

    def _reschedule(self, actions: list[Action], facts: Facts) -> None:
        cancelled = {action.run for action in actions if isinstance(action, Cancel)}
        for run in self._going:
            if run.id in cancelled:
                self._capacity.release(run)
        starts = [a for a in actions if isinstance(a, Start) and a.members in self._considered]
        assigned = [found for start in starts if (found := self._assign(start, facts))]
        self._setting.mover.share_commits(self._tip, [run.commit for run, _ in assigned])
        if cancelled or assigned:
            with self._db.writing():
                for id in cancelled:
                    runs.change(self._db, id, cancelled=True)
                added = [runs.add(self._db, run, order) for run, order in assigned]
            self._going = [run for run in self._going if run.id not in cancelled] + added

    def _assign(self, start: Start, facts: Facts) -> tuple[Run, Order] | None:
        tip, built = self._tip, self._considered[start.members]
        witness = self._record.witnesses.get(start.tasks[0]) if start.purpose == "control" else None
        worker = self._capacity.take(self._habits.cores_per_run, witness)
        if worker is None:
            return None
        needs, combination = self._builder.needs(built), Combination(facts.tip, start.members)
        latest = {r.task: r.passed for r in facts.results if r.combination == combination}
        passed = [task for task in latest if latest[task]]
        job, tasks, trial = (
            orders.stand_in(tip, task)
            if (task := self._stand_in(start))
            else orders.assignment(self._setting.repo, tip, built, needs, start, passed)
        )
        head = next(iter(self._queue.values()))
        run = Run(
            id=0,
            target=tip.target,
            check=head.number if head.is_check else None,
            base=tip.commit,
            chain=built.chain,
            commit=built.commit,
            key=needs.key,
            purpose=start.purpose,
            trial=trial,
            alone=start.alone,
            timeout=job.timeout,
            length=self._habits.length(tasks),
            host=worker.host,
            worker=worker.id,
            assigned=facts.now,
            tasks=tasks,
        )
        return run, Order(
            0, job._asdict(), dict(needs.input_keys), tip.policy_id, tip.settings.flaky
        )

    def _explain(self, lineup: Lineup, facts: Facts) -> None:
        """Store each submission's state and reason, where they have changed."""
        latest = {(result.combination, result.task): result for result in facts.results}
        failures = [
            result
            for result in latest.values()
            if not result.passed and self._record.descends_from(result.combination.base)
        ]
        changes = {}
        for number, s in self._queue.items():
            length = None
            if built := lineup.ready.get(number):
                state, why, in_doubt = reasons.status(s, facts, failures, self._record, self._going)
                length = None if in_doubt else self._habits.length(self._builder.needs(built).tasks)
            elif why := lineup.held.get(number):
                state = "waiting" if self._parent(s) else "queued"
            else:
                state = "waiting" if self._parent(s) else "queued"
                length = s.length or self._habits.length(None)
            if (state, why, length) != (s.state, s.why, s.length):
                changes[number] = {"state": state, "why": why, "length": length}
        if changes:
            with self._db.writing():
                for number, change in changes.items():
                    submissions.change(self._db, number, **change)
