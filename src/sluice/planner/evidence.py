"""What the results prove. Only a result on an exact combination lands or blames anyone."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sluice.graphs import closure
from sluice.planner.model import Combination, Entry, Facts, Members, Result, Task

UNKNOWN_TASK = Task()


class Suspect(NamedTuple):
    """A submission that has failed by itself, with only other suspects ahead of it."""

    entry: Entry
    bases: frozenset[str]
    """The tips on which its results count."""
    failures: list[Result]
    """Those that no later pass has cleared, oldest first."""


class Evidence:
    """The facts, indexed by combination."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.places = {entry.number: place for place, entry in enumerate(facts.queue)}
        self.parents = {e.number: e.after for e in facts.queue if e.after in self.places}
        self._results: dict[Members, list[Result]] = {}
        for result in facts.results:
            self._results.setdefault(result.combination.members, []).append(result)
        self._lacking: dict[Members, tuple[str, ...]] = {}
        self.suspects: list[Suspect] = []
        for entry in facts.queue:
            bases = entry.former_tips | {facts.tip}
            failures = self.failures((entry.number,), bases)
            if not failures or entry.number in self.parents:
                break
            self.suspects.append(Suspect(entry, bases, failures))

    def task(self, name: str) -> Task:
        return self.facts.tasks.get(name, UNKNOWN_TASK)

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """All that runs when `names` do, in order."""
        return closure(names, lambda name: self.task(name).needs)

    def results(self, members: Members, bases: frozenset[str] | None = None) -> list[Result]:
        """Those of exactly `members`, on the tip unless `bases` are given."""
        among = bases or (self.facts.tip,)
        return [r for r in self._results.get(members, ()) if r.combination.base in among]

    def plan(self, members: Members) -> frozenset[str] | None:
        return self.facts.plans.get(Combination(self.facts.tip, members))

    def failures(self, members: Members, bases: frozenset[str] | None = None) -> list[Result]:
        """The failures of `members` that stand in the way of its landing."""
        results = self.results(members, bases)
        last_pass = {r.task: index for index, r in enumerate(results) if r.passed}
        standing = [
            r
            for index, r in enumerate(results)
            if not r.passed and index > last_pass.get(r.task, -1)
        ]
        if len(standing) == 1 and (plan := self.plan(members)) is not None:
            # A probe may have tried a task that this change does not need. Let a gate decide.
            task = standing[0].task
            if task in self.facts.tasks and task not in self.with_needs(plan):
                return []
        return standing

    def lacking(self, members: Members) -> tuple[str, ...]:
        """The tasks that a gate would run; every known one while the plan is unknown."""
        if members not in self._lacking:
            plan = self.plan(members)
            names = [name for name in self.facts.tasks if plan is None or name in plan]
            names += sorted(plan.difference(names)) if plan else ()
            passed = {result.task for result in self.results(members) if result.passed}
            self._lacking[members] = tuple(name for name in names if name not in passed)
        return self._lacking[members]

    def has_passed(self, members: Members) -> bool:
        return self.plan(members) is not None and not self.lacking(members)

    def has_passed_task(self, members: Members, task: str) -> bool:
        return any(result.passed and result.task == task for result in self.results(members))

    def can_build(self, members: Members) -> bool:
        """Whether it merges, as far as is known, and holds the parents of its members."""
        if any(members[: len(start)] == start for start in self.facts.unbuildable):
            return False
        return not self.parents or all(self.parents.get(n, n) in members for n in members)

    def landing(self) -> Members:
        """The passed stretch of the queue that reaches furthest and skips only suspects."""
        numbers = tuple(self.places)
        best: Members = ()
        best_reach = (0, 0)
        for base, members in self.facts.plans:
            if base != self.facts.tip or not 0 < len(members) <= self.facts.batch:
                continue
            start = self.places.get(members[0], len(numbers))
            reach = (start + len(members), len(members))
            if (
                start <= len(self.suspects)
                and reach > best_reach
                and members == numbers[start : start + len(members)]
                and self.has_passed(members)
                and self.can_build(members)
            ):
                best, best_reach = members, reach
        return best


class Proof(NamedTuple):
    """A failure that counts, and the repeat that made it count (or itself, if it needed none)."""

    failure: Result
    repeat: Result


def proof(failures: Sequence[Result], task: Task) -> Proof | None:
    """Whether these failures of one task are more than bad luck."""
    solitary = [failure for failure in failures if not failure.overlapped]
    if solitary and not task.flaky:
        return Proof(solitary[0], solitary[0])
    tries = failures if task.sharing == "safe" else solitary
    for repeat in tries[1:]:
        if repeat.started >= tries[0].ended:
            return Proof(repeat if task.flaky else tries[0], repeat)
    return None
