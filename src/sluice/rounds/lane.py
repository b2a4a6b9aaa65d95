"""One round for one queue: gather facts, call the planner, carry out its actions.

A lane is a target's queue, or a single `sluice check` that lands nowhere.
"""

from collections.abc import Sequence

from sluice.planner.foresight import meanwhile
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
from sluice.rounds import verdicts
from sluice.rounds.builder import Built
from sluice.rounds.capacity import Capacity
from sluice.rounds.habits import Habits
from sluice.rounds.lineup import Lineup
from sluice.rounds.orders import Dispatcher
from sluice.rounds.reasons import Reasons
from sluice.rounds.record import Record
from sluice.rounds.setting import Setting
from sluice.store import records, runs, submissions
from sluice.store.records import Run, State, Submission

_MOST_LOSSES = 3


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
        self._dispatcher = Dispatcher(self._setting, queue[0], record, self._capacity, self._habits)
        lineup = self._setting.surveyor.line_up(front, most)
        if lineup.settled:
            return True
        ready = [self._queue[number] for number in lineup.ready]
        lost = record.losses(ready[0]) if ready else []
        if len(lost) >= _MOST_LOSSES and len(record.combination(lost[-1]).members) <= 1:
            why = f"{len(lost)} runs in a row were lost; the last because {lost[-1].reason}"
            verdicts.give_up(self._db, ready[0], why, lost[-1].id)
            return True
        if len(lost) >= _MOST_LOSSES - 1:
            ready = ready[:1]  # something in the batch may be what kills its runs
        for members in {record.combination(run).members for run in tested}:
            if all(number in lineup.ready for number in members):
                self._consider(members)
        self._consider(tuple(s.number for s in ready[:1]))

        while True:
            facts = self._gather(ready)
            actions = plan(facts)
            if verdict := next((a for a in actions if isinstance(a, Land | Blame)), None):
                self._settle(verdict, facts)
                return True
            if self._carry_out(actions, facts):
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
        if tries_nothing and not self._dispatcher.stand_in(start):
            now = self._setting.now()
            self._granted.append(Result(combination, NEW_POLICY, True, now, now))
            return True
        if known or needs.tasks is None:
            return False
        replayed = runs.passes(self._db, [needs.key_of(task) for task in needs.tasks])
        return bool(replayed) or set(needs.tasks) != facts.tasks.keys() or not needs.tasks

    def _settle(self, verdict: Land | Blame, facts: Facts) -> None:
        mover = self._setting.mover
        if isinstance(verdict, Blame):
            # A verdict on a remote tip that has since moved would be stale.
            if not self._tip.remote or mover.tip(fetch=True).commit == self._tip.commit:
                alone = self._consider((verdict.number,))
                changes_policy = bool(alone and self._builder.changes_policy(alone))
                verdicts.blame(self._db, self._queue[verdict.number], verdict, changes_policy)
            return
        built = self._considered[verdict.members]
        run = self._proof(built)
        if built.last and built.last.is_check:
            with self._db.writing():
                submissions.settle(self._db, built.last.number, "passed", run=run)
        else:
            # Moving a large worktree or pushing takes a while. On a shared queue, so does
            # handing out runs, and that would hold up the landing.
            ahead = [] if self._db.shared else meanwhile(facts, verdict.members)
            if ahead and self._carry_out(ahead, facts):
                self._setting.launch()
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

    def _carry_out(self, actions: Sequence[Action], facts: Facts) -> bool:
        """Cancel and start runs, unless building them shows what the planner did not know."""
        starts = [action for action in actions if isinstance(action, Start)]
        surprises = [self._learn(start, facts) for start in starts]
        if any(surprises):
            return False
        cancels = {action.run for action in actions if isinstance(action, Cancel)}
        built = [(s, self._considered[s.members]) for s in starts if s.members in self._considered]
        self._going = self._dispatcher.dispatch(cancels, built, facts)
        return True

    def _explain(self, lineup: Lineup, facts: Facts) -> None:
        """Store each submission's state and reason, where they have changed."""
        reasons, changes = Reasons(facts, self._record, self._going), {}
        for number, s in self._queue.items():
            state: State = "waiting" if self._parent(s) else "queued"
            why, length = lineup.held.get(number), None
            if built := lineup.ready.get(number):
                state, why, in_doubt = reasons.status(s)
                length = None if in_doubt else self._habits.length(self._builder.needs(built).tasks)
            elif why is None:
                length = s.length or self._habits.length(None)
            if (state, why, length) != (s.state, s.why, s.length):
                changes[number] = {"state": state, "why": why, "length": length}
        if changes:
            with self._db.writing():
                for number, change in changes.items():
                    submissions.change(self._db, number, **change)
