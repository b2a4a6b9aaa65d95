"""Puts together the facts of one round."""

from collections.abc import Iterable, Mapping, Sequence

from sluice.config.policy import Policy
from sluice.decide import lineage
from sluice.decide.lineup import Ready
from sluice.decide.model import Combination, Entry, Facts, LandingStep, Members, Strike
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.queue.rounds.background import InProgress
from sluice.queue.rounds.builder import Candidate
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.loader import FactLoader
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import run_results, strikes


class FactGatherer:
    def __init__(
        self,
        context: TargetContext,
        loader: FactLoader,
        history: TaskHistory,
        queue: Mapping[int, Submission],
        ready: Mapping[int, Ready],
        built: Mapping[Members, Candidate],
    ) -> None:
        self._context, self._loader, self._history = context, loader, history
        self._db, self._builder, self._queue = context.db, context.builder, queue
        self.considered: dict[Members, Candidate] = {(): self._builder.bare_tip}
        self._unbuildable: set[Members] = set()
        self.is_merging = False
        """Some combination cannot be built yet, because a merge is still under way."""
        self.in_line = {n: built[place.members] for n, place in ready.items() if place.members}
        self._landings = self._under_this_policy(loader.landings)
        found = self._strikes(ready)
        self._entries = [
            Entry(
                number=number,
                submitted=queue[number].submitted,
                parents=queue[number].parents,
                former_tips=lineage.former_tips(self._landings, loader.landed_past(queue[number])),
                policies=place.policies,
                strikes=found.get(number, ()),
            )
            for number, place in ready.items()
        ]

    def consider(self, members: Members) -> Candidate | None:
        """Build a combination, so that the facts have its plan from now on."""
        if members not in self.considered and members not in self._unbuildable:
            if candidate := self.build(members):
                self.considered[members] = candidate
            else:
                self._unbuildable.add(members)
        return self.considered.get(members)

    def build(self, members: Members, base: str | None = None) -> Candidate | None:
        try:
            return self._builder.build([self._queue[number] for number in members], base)
        except InProgress:
            self.is_merging = True
            return None

    def diff_id(self, number: int) -> str:
        return self._builder.diff_id(number, self.in_line.get(number))

    def gather(self, going: Sequence[Run], slots: int, batch: int | None = None) -> Facts:
        loader, history, tip, now = (
            self._loader,
            self._history,
            self._builder.tip,
            self._context.now(),
        )
        known = loader.runs(now)
        results = loader.results(known)
        plans, replays = self._plans()
        planned = [t for c, plan in plans.items() if c.policy == "old" for t in sorted(plan)]
        checks = history.checks(
            planned + [r.task for r in results if r.combination.policy == "old"]
        )
        failed = {result.task for result in results if not result.passed}
        return Facts(
            now=now,
            tip=tip.commit,
            queue=self._entries,
            checks=checks,
            tasks=history.tasks(checks, {result.task for result in results}, failed),
            plans=plans,
            results=results,
            going=loader.active(going, now),
            slots=slots,
            runs=list(known.values()),
            replays=replays,
            landings=self._landings,
            hosts=history.hosts,
            rate_samples=history.rate_samples,
            parallel=tip.settings.parallel,
            batch=batch or tip.settings.batch,
            jobs=history.jobs,
            tasks_declared=history.is_declared,
            keeps_files=isinstance(tip.policy, Policy) and bool(tip.policy.keep),
            unbuildable=frozenset(self._unbuildable),
        )

    def _plans(self) -> tuple[dict[Combination, frozenset[str]], dict[Combination, frozenset[str]]]:
        """What each combination must pass, and which of that has passed under the same key."""
        builder, plans, keys = self._builder, {}, {}
        for members, candidate in self.considered.items():
            for version in builder.policies(candidate) if members else ():
                required = builder.requirements(candidate, version)
                if required.tasks is not None:
                    combination = Combination(builder.tip.commit, members, version)
                    plans[combination] = frozenset(required.tasks)
                    keys[combination] = {required.key_of(task): task for task in required.tasks}
        replays = {c: run_results.passes(self._db, each) for c, each in keys.items() if each}
        return plans, {
            c: frozenset(map(keys[c].__getitem__, found)) for c, found in replays.items()
        }

    def _strikes(self, numbers: Iterable[int]) -> dict[int, tuple[Strike, ...]]:
        if not strikes.are_any(self._db):
            return {}  # which spares a call of git for each submission
        diffs = {number: self.diff_id(number) for number in numbers}
        found = strikes.of_diffs(self._db, diffs.values())
        return {
            number: tuple(Strike(*row[:5]) for row in found if row.diff == diff)
            for number, diff in diffs.items()
        }

    def _under_this_policy(self, landings: list[LandingStep]) -> list[LandingStep]:
        """A result under another policy says nothing of this one's tasks."""
        policy_id, current = self._builder.merger.policy_id, self._builder.tip.policy_id
        if not landings or policy_id(landings[0].onto) == current:
            return landings
        last = next(
            n for n in reversed(range(len(landings))) if policy_id(landings[n].onto) != current
        )
        return landings[last + 1 :]
