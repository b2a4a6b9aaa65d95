"""One round for one queue: gather facts, let the core decide, carry out its actions.

A queue is a target's submissions, or a single `sluice check`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sluice.decide.lineup import Lineup, Queued, line_up
from sluice.decide.model import (
    Action,
    Blame,
    Cancel,
    Combination,
    Entry,
    Facts,
    GiveUp,
    Land,
    Lesson,
    PolicyVersion,
    Start,
)
from sluice.decide.plan import plan
from sluice.decide.prestart import plan_after_landing
from sluice.decide.reasons import Reasons
from sluice.decide.schedule import hangs
from sluice.decide.schedule.capacity import Capacity
from sluice.model.records import Submission
from sluice.model.results import StoredResult
from sluice.model.runs import Run
from sluice.queue import driver_log
from sluice.queue.rounds.builder import Candidate
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.dispatcher import Dispatcher
from sluice.queue.rounds.facts import FactGatherer
from sluice.queue.rounds.loader import FactLoader
from sluice.queue.rounds.merges import Merges
from sluice.queue.rounds.refusals import Refusals
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import landings, run_results, submissions
from sluice.store.transitions import ToPassed, ToQueued, transition


class RoundMemory:
    """What one round leaves for the next. A new driver can do without it."""

    def __init__(self) -> None:
        self.results: dict[int, list[StoredResult]] = {}
        self.under_test: dict[int, tuple[PolicyVersion, ...]] = {}
        """Suspects and members of runs. They keep their place while they are merged again."""
        self.most_suspects = 0


class RoundResult(NamedTuple):
    again: bool = False
    """Something was settled or learnt, which calls for another round at once."""
    stall: str | None = None
    note: str | None = None


class Round:
    def __init__(
        self,
        context: TargetContext,
        queue: list[Submission],
        going: list[Run],
        capacity: Capacity,
        history: TaskHistory,
        slots: int,
        memory: RoundMemory,
    ) -> None:
        self._context, self._db, self._builder = context, context.db, context.builder
        self._queue = {submission.number: submission for submission in queue}
        self._going, self._history = going, history
        self._slots, self._memory, self._tip = slots, memory, context.builder.tip
        self._outcomes = context.outcomes
        self._dispatcher = Dispatcher(context, queue[0], capacity, history)

    def play(self) -> RoundResult:
        """Merge the front of the queue, then ask the core until it gives something to do."""
        context, tip = self._context, self._tip
        batch, parallel = tip.settings.batch, tip.settings.parallel
        # Suspects may wait long for their verdicts, and must not crowd out those behind them.
        most = max(batch + parallel, 2 * parallel) + self._memory.most_suspects
        front = list(self._queue.values())[: 2 * most]
        self._loader = loader = FactLoader(
            self._db, tip.commit, front, self._going, self._memory.results
        )
        tested = [r for r in loader.stored.values() if loader.combination(r).base == tip.commit]
        commits = [s.commit for s in front] + [run.commit for run in tested if run.chain]
        gone = context.lander.hold_commits(tip, commits)
        if orphan := next((s for s in front if s.commit in gone), None):
            self._outcomes.give_up(orphan, f"its commit {orphan.commit} can no longer be found")
            return RoundResult(again=True)
        loader.forget(gone)
        self._builder.remember(run for run in tested if run.commit not in gone)

        since = min(s.submitted for s in front)
        self._builder.merger.note_withdrawal(landings.last_withdrawal(self._db, tip.target, since))
        merges = Merges(context.now(), self._builder, self._queue, context.troubles)
        lineup = line_up(self._queued(front), merges.merge, most, self._memory.under_test)
        for number, ending in lineup.ended.items():
            self._outcomes.end_untested(self._queue[number], ending, tip.commit)
        if lineup.ended:
            return RoundResult(again=True)
        if merges.errors and not lineup.ready:
            raise merges.errors[0]
        refusals = Refusals() if front[0].is_check else context.lander.refusals
        others_can_go = bool(lineup.ready or merges.in_progress)
        if refused := refusals.at_fault(self._queue, others_can_go):
            for number, error in refused.items():
                self._outcomes.send_back(self._queue[number], error)
            return RoundResult(again=True)

        self._gatherer = gatherer = FactGatherer(
            context, loader, self._history, self._queue, lineup.ready, merges.candidates
        )
        for members in {loader.combination(run).members for run in tested}:
            if all(number in lineup.ready for number in members):
                gatherer.consider(members)
        gatherer.consider(tuple(lineup.ready)[:1])
        while True:
            facts = gatherer.gather(self._going, self._slots, refusals.most_at_once(self._queue))
            actions = plan(facts)
            if actions and not isinstance(actions[0], Start | Cancel):
                self._apply(actions, facts)
                return RoundResult(again=True)
            if self._carry_out(actions, facts):
                return self._explain(lineup, facts)

    def check_hangs(self) -> RoundResult:
        """For a paused target: its runs go on, and one that hangs must still give up its slot."""
        context, front = self._context, list(self._queue.values())[:1]
        loader = FactLoader(self._db, self._tip.commit, front, self._going, self._memory.results)
        gatherer = FactGatherer(context, loader, self._history, self._queue, {}, {})
        if changes := list(hangs.changes(gatherer.gather(self._going, self._slots))):
            self._outcomes.learn(changes, self._tip.policy_id, gatherer.diff_id)
        return RoundResult(again=bool(changes))

    def _queued(self, front: list[Submission]) -> list[Queued]:
        known = submissions.among(self._db, {parent for s in front for parent in s.parents})
        aside, queued = self._context.lander.refusals.waiting(self._tip.commit), []
        for s in front:
            parents = tuple(n for n in s.parents if n in known and known[n].state != "landed")
            lost = next((n for n in parents if known[n].ended is not None), None)
            queued.append(Queued(s.number, parents, lost, aside.get(s.number)))
        return queued

    def _apply(self, actions: Sequence[Action], facts: Facts) -> None:
        context, first = self._context, actions[0]
        if isinstance(first, Land):
            self._land(first, facts)
        elif isinstance(first, Blame):
            # A verdict on a remote tip that has since moved would be stale.
            latest = max(result.ended for result in (first.failure, first.control) if result)
            is_check = self._queue[first.number].is_check
            if is_check or context.lander.tip(fetched_after=latest).commit == self._tip.commit:
                entry = next(entry for entry in facts.queue if entry.number == first.number)
                self._outcomes.blame(self._queue[first.number], first, entry.brings_policy)
        elif isinstance(first, GiveUp):
            self._outcomes.give_up(self._queue[first.number], first.why, first.run)
        else:
            lessons = [action for action in actions if isinstance(action, Lesson)]
            self._outcomes.learn(lessons, self._tip.policy_id, self._gatherer.diff_id)
            self._memory.results.clear()

    def _land(self, land: Land, facts: Facts) -> None:
        candidate = self._gatherer.considered[land.members]
        run = self._proof(candidate)
        if candidate.last and candidate.last.is_check:
            self._outcomes.end(candidate.last, ToPassed(run), "every task that it needs has passed")
            return
        # Moving a large worktree or pushing takes a while. On a shared queue, so does
        # handing out runs, and that would hold up the landing.
        ahead = [] if self._db.shared else plan_after_landing(facts, land.members)
        self._outcomes.log(driver_log.landing(land, candidate.commit, run))
        if ahead and self._carry_out(ahead, facts):
            self._context.launch()
        self._context.lander.land(self._tip, candidate, run)

    def _proof(self, candidate: Candidate) -> int | None:
        """Check, apart from the core, that this very tree has passed; return the last run."""
        proofs: list[int] = []
        for version in self._builder.policies(candidate):
            required = self._builder.requirements(candidate, version)
            keys = {required.key_of(task) for task in required.tasks or ()}
            passes = run_results.passes(self._db, keys)
            if required.tasks is None or passes.keys() != keys:
                raise RuntimeError(f"the core would land {candidate.commit}, which has not passed")
            proofs += passes.values()
        own = (run.id for run in self._loader.stored.values() if run.commit == candidate.commit)
        return max(proofs or own, default=None)

    def _carry_out(self, actions: Sequence[Action], facts: Facts) -> bool:
        """Cancel and start runs, unless building them shows what the core did not know."""
        gatherer, starts = self._gatherer, [a for a in actions if isinstance(a, Start)]
        if any([self._changes_facts(start, facts) for start in starts]):  # noqa: C419  build them all
            return False
        built = [(start, gatherer.build(start.members, start.former_tip)) for start in starts]
        cancels = [action for action in actions if isinstance(action, Cancel)]
        possible = [(start, each) for start, each in built if each]
        self._going = self._dispatcher.dispatch(self._going, cancels, possible, facts.now)
        return True

    def _changes_facts(self, start: Start, facts: Facts) -> bool:
        """Whether the combination's merge or plan is not what the core took it to be."""
        if start.former_tip or not start.members:
            return False
        if (candidate := self._gatherer.consider(start.members)) is None:
            return start.members not in facts.unbuildable
        required = self._builder.requirements(candidate, start.policy)
        if (
            required.tasks is None
            or Combination(facts.tip, start.members, start.policy) in facts.plans
        ):
            return False
        replayed = run_results.passes(self._db, [required.key_of(task) for task in required.tasks])
        return bool(replayed) or set(required.tasks) != set(facts.checks) or not required.tasks

    def _explain(self, lineup: Lineup, facts: Facts) -> RoundResult:
        """Store each submission's state and reason, where they have changed."""
        facts = facts._replace(going=self._loader.active(self._going, facts.now))
        reasons, changes = Reasons(facts, self._tip.target, self._loader.tips), {}
        entries, history = {entry.number: entry for entry in facts.queue}, self._history
        for number, s in self._queue.items():
            is_stacked, why = self._queue.keys() & s.parents, lineup.held.get(number)
            move = ToQueued("waiting" if is_stacked else "queued", why)
            if entry := entries.get(number):
                state, why, in_doubt = reasons.status(entry)
                length = None if in_doubt else history.length(self._tasks_of(entry))
                move = ToQueued(state, why, length)
            elif why is None:
                move = move._replace(length=s.length or history.length(None))
            if (move.state, move.why, move.length) != (s.state, s.why, s.length):
                changes[number] = move
        if changes:
            with self._db.writing():
                for number, move in changes.items():
                    transition(self._db, number, move)
        stall = None if self._gatherer.is_merging else reasons.stall()
        before = self._memory.most_suspects
        self._memory.most_suspects = max(before, len(reasons.suspects))
        for number in reasons.suspects:
            self._gatherer.diff_id(number)  # it cannot be read while the suspect is merged again
        busy = {*reasons.suspects, *(n for run in self._going for n in run.members)}
        self._memory.under_test = {n: entry.policies for n, entry in entries.items() if n in busy}
        sees_further = len(reasons.suspects) > before and len(lineup.ready) < len(self._queue)
        # One that was in line only for its runs has just dropped out, which changes the facts.
        has_left = bool(entries.keys() - busy - self._gatherer.in_line.keys())
        return RoundResult(sees_further or has_left, stall, reasons.note())

    def _tasks_of(self, entry: Entry) -> tuple[str, ...] | None:
        if "old" not in entry.policies or entry.number not in self._gatherer.in_line:
            return None
        return self._builder.requirements(self._gatherer.in_line[entry.number]).tasks
