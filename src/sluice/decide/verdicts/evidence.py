"""What the results prove of each combination. Only a result on an exact one lands or blames."""

from collections.abc import Iterable
from typing import NamedTuple

from sluice.decide.model import (
    SETUP,
    Combination,
    Entry,
    Facts,
    Members,
    Observation,
    PolicyVersion,
    Start,
)
from sluice.decide.verdicts import tally
from sluice.decide.verdicts.health import Health
from sluice.decide.verdicts.results import Results
from sluice.decide.verdicts.tally import Tally


class Suspect(NamedTuple):
    """A submission that has failed or hung by itself, with only other suspects ahead of it."""

    entry: Entry
    bases: frozenset[str]
    """The tips on which its results count."""
    failures: list[Observation]
    """Those that no later pass has cleared, oldest first."""


class Evidence:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.results = Results(facts)
        self.health = Health(self.results)
        self.places = {entry.number: place for place, entry in enumerate(facts.queue)}
        stacks = ((e.number, self.places.keys() & e.parents) for e in facts.queue if e.parents)
        self.parents = {number: parents for number, parents in stacks if parents}
        self.valid = [r for r in self.results.all if r.passed or not self.health.excuses(r)]
        """All but the failures that the target or a host answers for."""
        self._by_members: dict[Members, list[Observation]] = {}
        for result in self.valid:
            self._by_members.setdefault(result.combination.members, []).append(result)
        self.tallies = {
            (entry.number, task, policy): tally.count(
                self.results, self.health, entry, task, policy
            )
            for entry in facts.queue
            for task, policy in self._ever_failed(entry)
        }
        self._owed = [key for key, found in self.tallies.items() if found.owed]
        self._passed: dict[tuple[Members, PolicyVersion], frozenset[str]] = {}
        self.suspects: list[Suspect] = []
        for entry in facts.queue:
            bases = entry.former_tips | {facts.tip}
            failures = [f for p in entry.policies for f in self.failures((entry.number,), p)]
            if not failures or entry.number in self.parents:
                break
            self.suspects.append(Suspect(entry, bases, sorted(failures, key=lambda f: f.ended)))

    def entry(self, number: int) -> Entry:
        return self.facts.queue[self.places[number]]

    def tally(self, number: int, failure: Observation) -> Tally:
        return self.tallies[number, failure.task, failure.combination.policy]

    def plan(self, members: Members, policy: PolicyVersion = "old") -> frozenset[str] | None:
        return self.facts.plans.get(Combination(self.facts.tip, members, policy))

    def failures(self, members: Members, policy: PolicyVersion = "old") -> list[Observation]:
        """Those that stand in the way of its landing."""
        is_lone = len(members) == 1 and members[0] in self.places
        former_tips = self.entry(members[0]).former_tips if is_lone else ()
        results = self._results_of(members, policy, former_tips)
        last_pass = {r.task: index for index, r in enumerate(results) if r.passed}
        standing = [
            result
            for index, result in enumerate(results)
            if not result.passed and index > last_pass.get(result.task, -1)
        ]
        if standing and (plan := self.plan(members, policy)) is not None:
            # A probe may have tried a task that this change does not need. Let a gate decide.
            spare = set(self.facts.checks).difference(self.results.with_needs(plan))
            if all(f.task in spare and f.run.purpose == "probe" for f in standing):
                return []
        return standing

    def passed(self, members: Members, policy: PolicyVersion = "old") -> frozenset[str]:
        """The tasks that it need not run again."""
        if (members, policy) not in self._passed:
            # Its own latest result, above all a failure, outranks a pass from elsewhere.
            combination = Combination(self.facts.tip, members, policy)
            latest = dict.fromkeys(self.facts.replays.get(combination, ()), True)
            latest |= {result.task: result.passed for result in self._results_of(members, policy)}
            passed = frozenset(task for task in latest if latest[task])
            self._passed[members, policy] = passed - self.owed(members, policy)
        return self._passed[members, policy]

    def owed(self, members: Members, policy: PolicyVersion = "old") -> set[str]:
        """The tasks that a member has failed too often to land on the passes that it has."""
        return {task for number, task, p in self._owed if p == policy and number in members}

    def lacking(self, members: Members, policy: PolicyVersion = "old") -> tuple[str, ...]:
        """The tasks that a gate would run; every known one while the plan is unknown."""
        plan, passed = self.plan(members, policy), self.passed(members, policy)
        names = [name for name in self.facts.checks if plan is None or name in plan]
        names += sorted(plan.difference(names)) if plan else ()
        return tuple(name for name in names if name not in passed)

    def has_passed(self, members: Members, policy: PolicyVersion = "old") -> bool:
        plan = self.plan(members, policy)
        if plan is None or SETUP in self.owed(members, policy):
            return False
        return plan <= self.passed(members, policy)

    def gates(self, members: Members, first: Iterable[str] = ()) -> list[Start]:
        """The runs that it still needs to land, one for each policy; none once it has failed."""
        policies = self.entry(members[-1]).policies
        if any(self.failures(members, policy) for policy in policies):
            return []
        first, starts = set(first), []
        for policy in policies:
            if not self.has_passed(members, policy):
                tasks = sorted(self.lacking(members, policy), key=lambda task: task not in first)
                starts.append(Start(members, tuple(tasks), "gate", policy))
        return starts

    def can_build(self, members: Members) -> bool:
        """Whether it merges, as far as is known, and holds the parents of its members."""
        if any(members[: len(start)] == start for start in self.facts.unbuildable):
            return False
        return all(self.parents[n].issubset(members) for n in self.parents.keys() & members)

    def landing(self) -> Members:
        """The passed stretch of the queue that reaches furthest and skips only suspects."""
        numbers = tuple(self.places)
        best: Members = ()
        best_reach = (0, 0)
        for base, members, _ in self.facts.plans:
            if base != self.facts.tip or not 0 < len(members) <= self.facts.batch:
                continue
            start = self.places.get(members[0], len(numbers))
            reach = (start + len(members), len(members))
            if (
                start <= len(self.suspects)
                and reach > best_reach
                and members == numbers[start : start + len(members)]
                and self._may_land(members)
            ):
                best, best_reach = members, reach
        return best

    def _may_land(self, members: Members) -> bool:
        # A change of policy lands by itself, so that it answers for all that the new one finds.
        if len(members) > 1 and any(self.entry(number).brings_policy for number in members):
            return False
        policies = self.entry(members[-1]).policies
        return all(self.has_passed(members, p) for p in policies) and self.can_build(members)

    def _results_of(
        self, members: Members, policy: PolicyVersion, former_tips: Iterable[str] = ()
    ) -> list[Observation]:
        among = {self.facts.tip, *former_tips}
        return [
            result
            for result in self._by_members.get(members, ())
            if result.combination.base in among and result.combination.policy == policy
        ]

    def _ever_failed(self, entry: Entry) -> set[tuple[str, PolicyVersion]]:
        alone = self._by_members.get((entry.number,), ())
        failed = {(r.task, r.combination.policy) for r in alone if not r.passed}
        return failed | {(strike.task, strike.policy) for strike in entry.strikes}
