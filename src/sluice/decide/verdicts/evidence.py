"""What the results prove about each combination: what may land, and who is a suspect."""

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
from sluice.decide.verdicts.chance import MIN_FAILURES
from sluice.decide.verdicts.health import Health
from sluice.decide.verdicts.results import Results

MAX_PASSES = 8


class Suspect(NamedTuple):
    """A submission that has failed or hung by itself, with only other suspects ahead of it."""

    entry: Entry
    bases: frozenset[str]
    """The tips on which its results count."""
    failures: list[Observation]
    """Its failures with no later pass of that task, oldest first."""

    @property
    def last(self) -> Observation:
        return self.failures[-1]


class Tally(NamedTuple):
    """One submission's results for one task."""

    failures: list[Observation]
    """The failures that nothing else in the tree explains, oldest first."""
    passes: list[Observation]
    """The passes of trees that held it, since its first failure."""
    strikes: int
    """The failures that count against its diff, including those before an outside push."""
    needs_more_passes: bool

    @property
    def tries(self) -> int:
        """Passes in a batch are not tries: they were run for the other members."""
        return len(self.failures) + sum(len(r.members) == 1 for r in self.passes)


class Evidence:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.results = Results(facts)
        self.health = Health(self.results)
        self.places = {entry.number: place for place, entry in enumerate(facts.queue)}
        stacks = ((e.number, self.places.keys() & e.parents) for e in facts.queue if e.parents)
        self.parents = {number: parents for number, parents in stacks if parents}
        self.valid = [r for r in self.results.all if r.passed or not self.health.excuses(r)]
        """All results but the failures that the target or a host may have caused."""
        self._by_members: dict[Members, list[Observation]] = {}
        for result in self.valid:
            self._by_members.setdefault(result.members, []).append(result)
        self.tallies = {
            (entry.number, task, policy): _tally(self.results, self.health, entry, task, policy)
            for entry in facts.queue
            for task, policy in self._ever_failed(entry)
        }
        self._unproven = [key for key, found in self.tallies.items() if found.needs_more_passes]
        self._passed: dict[tuple[Members, PolicyVersion], frozenset[str]] = {}
        self.suspects: list[Suspect] = []
        for entry in facts.queue:
            failures = [f for p in entry.policies for f in self.failures((entry.number,), p)]
            if not failures or entry.number in self.parents:
                break
            bases = entry.former_tips | {facts.tip}
            self.suspects.append(Suspect(entry, bases, sorted(failures, key=lambda f: f.ended)))
        self.behind_suspects = facts.queue[len(self.suspects) :]

    def entry(self, number: int) -> Entry:
        return self.facts.queue[self.places[number]]

    def plan(self, members: Members, policy: PolicyVersion = "old") -> frozenset[str] | None:
        return self.facts.plans.get(Combination(self.facts.tip, members, policy))

    def failures(self, members: Members, policy: PolicyVersion = "old") -> list[Observation]:
        """The failures that keep it from landing."""
        is_lone = len(members) == 1 and members[0] in self.places
        former_tips = self.entry(members[0]).former_tips if is_lone else ()
        failures: list[Observation] = []
        for result in self._results_of(members, policy, former_tips):
            if result.passed:
                failures = [failure for failure in failures if failure.task != result.task]
            else:
                failures.append(result)
        if failures and (plan := self.plan(members, policy)) is not None:
            # A probe may have tried a task that this change does not need. Let a gate decide.
            unneeded = set(self.facts.checks).difference(self.results.with_needs(plan))
            if all(f.task in unneeded and f.run.purpose == "probe" for f in failures):
                return []
        return failures

    def passed(self, members: Members, policy: PolicyVersion = "old") -> frozenset[str]:
        """The tasks that it need not run again."""
        if (members, policy) not in self._passed:
            # Its own latest result overrides a replayed pass.
            combination = Combination(self.facts.tip, members, policy)
            latest = dict.fromkeys(self.facts.replays.get(combination, ()), True)
            latest |= {result.task: result.passed for result in self._results_of(members, policy)}
            passed = frozenset(task for task in latest if latest[task])
            self._passed[members, policy] = passed - self.unproven(members, policy)
        return self._passed[members, policy]

    def unproven(self, members: Members, policy: PolicyVersion = "old") -> set[str]:
        """Tasks that a member has failed so often that it needs more passes to land."""
        return {task for number, task, p in self._unproven if p == policy and number in members}

    def tasks_to_run(self, members: Members, policy: PolicyVersion = "old") -> tuple[str, ...]:
        """The tasks that a gate would run; every known one while the plan is unknown."""
        plan, passed = self.plan(members, policy), self.passed(members, policy)
        names = [name for name in self.facts.checks if plan is None or name in plan]
        names += sorted(plan.difference(names)) if plan else ()
        return tuple(name for name in names if name not in passed)

    def has_passed(self, members: Members, policy: PolicyVersion = "old") -> bool:
        plan = self.plan(members, policy)
        if plan is None or SETUP in self.unproven(members, policy):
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
                tasks = sorted(self.tasks_to_run(members, policy), key=lambda t: t not in first)
                starts.append(Start(members, tuple(tasks), "gate", policy))
        return starts

    def rerun(self, failure: Observation) -> Start:
        _, members, policy = failure.combination
        return Start(members, self.results.work(failure), "repeat", policy)

    def can_build(self, members: Members) -> bool:
        """Whether it merges, as far as is known, and holds the parents of its members."""
        if any(members[: len(start)] == start for start in self.facts.unbuildable):
            return False
        return all(self.parents[n].issubset(members) for n in self.parents.keys() & members)

    def landing(self) -> Members:
        """The passed part of the queue that reaches furthest back and skips only suspects."""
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
        # A policy change lands alone, so that nobody else is blamed for what the new policy finds.
        if len(members) > 1 and any(self.entry(number).brings_policy for number in members):
            return False
        policies = self.entry(members[-1]).policies
        return all(self.has_passed(members, p) for p in policies) and self.can_build(members)

    def _results_of(
        self, members: Members, policy: PolicyVersion, former_tips: Iterable[str] = ()
    ) -> list[Observation]:
        wanted = {Combination(tip, members, policy) for tip in (self.facts.tip, *former_tips)}
        return [r for r in self._by_members.get(members, ()) if r.combination in wanted]

    def _ever_failed(self, entry: Entry) -> set[tuple[str, PolicyVersion]]:
        alone = self._by_members.get((entry.number,), ())
        failed = {(r.task, r.combination.policy) for r in alone if not r.passed}
        return failed | {(strike.task, strike.policy) for strike in entry.strikes}


def _tally(
    results: Results, health: Health, entry: Entry, task: str, policy: PolicyVersion
) -> Tally:
    def holds_it(result: Observation) -> bool:
        return result.combination.policy == policy and entry.number in result.members

    every = [
        result
        for result in results.of_task(task)
        if holds_it(result) and not (result.passed or result.is_hang or health.excuses(result))
    ]
    own = every
    if results.has_control(entry, task):
        own = [f for f in every if not health.tip_also_fails(f) and _is_its_own(results, entry, f)]
    failures = results.independent(own)
    passes = [result for result in results.real_passes(task) if holds_it(result)]
    in_a_row = sum(not every or result.ended > every[-1].ended for result in passes)
    outdated = [f for f in every if f.base not in results.tips]
    strikes = len(failures + results.independent([f for f in outdated if len(f.members) == 1]))
    needed = _passes_needed(entry, task, policy, strikes)
    since = [result for result in passes if failures and result.ended > failures[0].ended]
    return Tally(failures, since, strikes, needs_more_passes=needed > 1 and in_a_row < needed)


def _is_its_own(results: Results, entry: Entry, failure: Observation) -> bool:
    """A batch's failure counts against a member once all the rest has passed together."""
    if (contents := results.contents(failure.combination)) is None:
        return False
    if len(failure.members) == 1:
        return True
    rest = contents - {entry.number}
    passed = (result.combination for result in results.of_task(failure.task) if result.passed)
    return any(
        rest <= (results.contents(combination) or frozenset())
        for combination in (Combination(results.facts.tip, ()), *passed)
    )


def _passes_needed(entry: Entry, task: str, policy: PolicyVersion, failures: int) -> int:
    """Each blame adds a pass, as does each later failure, or resubmitting would get lucky."""
    earlier = [
        strike
        for strike in entry.strikes
        if strike.number != entry.number and (strike.task, strike.policy) == (task, policy)
    ]
    if failures + sum(strike.failures for strike in earlier) < MIN_FAILURES:
        return 1
    blames = sum(strike.blamed for strike in earlier)
    return min(1 + blames + failures, MAX_PASSES) if blames else 2
