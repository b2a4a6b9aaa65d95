"""How one submission has fared at one task, and how many passes it therefore needs."""

from typing import NamedTuple

from sluice.decide.model import Combination, Entry, Observation, PolicyVersion
from sluice.decide.verdicts.chance import LEAST_FAILURES
from sluice.decide.verdicts.health import Health
from sluice.decide.verdicts.results import Results

MOST_PASSES = 8


class Tally(NamedTuple):
    failures: list[Observation]
    """Those that nothing else in the tree explains, oldest first."""
    passes: list[Observation]
    """Of trees that held it, since the first of those."""
    strikes: int
    """The failures that count against its diff. A push from outside does not undo those."""
    owed: bool
    """It has failed too often to land on the passes in a row that it has now."""

    @property
    def tries(self) -> int:
        """Its passes in batches were run for others' sake."""
        return len(self.failures) + sum(len(r.combination.members) == 1 for r in self.passes)


def count(
    results: Results, health: Health, entry: Entry, task: str, policy: PolicyVersion
) -> Tally:
    def holds_it(result: Observation) -> bool:
        return result.combination.policy == policy and entry.number in result.combination.members

    every = [
        result
        for result in results.of_task(task)
        if holds_it(result) and not (result.passed or result.is_hang or health.excuses(result))
    ]
    if results.has_control(entry, task):
        own = [f for f in every if not health.casts_doubt_on(f) and _is_its_own(results, entry, f)]
    else:
        own = every
    failures = results.counted(own)
    passes = [result for result in results.real_passes(task) if holds_it(result)]
    in_a_row = sum(not every or result.ended > every[-1].ended for result in passes)
    outdated = [f for f in every if f.combination.base not in results.tips]
    strikes = len(
        failures + results.counted([f for f in outdated if len(f.combination.members) == 1])
    )
    needed = _passes_needed(entry, task, policy, strikes)
    since = [result for result in passes if failures and result.ended > failures[0].ended]
    return Tally(failures, since, strikes, owed=needed > 1 and in_a_row < needed)


def _is_its_own(results: Results, entry: Entry, failure: Observation) -> bool:
    """A batch's failure is this member's once all the rest has passed together without it."""
    if (contents := results.contents(failure.combination)) is None:
        return False
    rest = contents - {entry.number}
    if len(failure.combination.members) == 1:
        return True
    passed = (result.combination for result in results.of_task(failure.task) if result.passed)
    return any(
        rest <= (results.contents(combination) or frozenset())
        for combination in (Combination(results.facts.tip, ()), *passed)
    )


def _passes_needed(entry: Entry, task: str, policy: PolicyVersion, failures: int) -> int:
    """Each blame adds one, and so does each failure after a blame. Otherwise submitting again and
    again would get lucky in the end."""
    earlier = [
        strike
        for strike in entry.strikes
        if strike.number != entry.number and (strike.task, strike.policy) == (task, policy)
    ]
    if failures + sum(strike.failures for strike in earlier) < LEAST_FAILURES:
        return 1
    blames = sum(strike.blamed for strike in earlier)
    return min(1 + blames + failures, MOST_PASSES) if blames else 2
