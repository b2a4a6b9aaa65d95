"""Who has probably broken what. Belief steers what to run; it never lands or blames.

It assumes that a failure has one submission behind it: a pass clears all of a combination's
members for that task, and a failure leaves a group that holds a culprit. Where that is wrong, the
next result corrects it. Sets of submissions are bit masks over their places in the queue.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sluice.planner.evidence import Evidence
from sluice.planner.model import Result

FIRST_FAILURE_RATE = 0.07
"""The chance that a submission breaks some task, until history says otherwise."""
CONFIDENCE = 2.0
"""A failure rate is trusted as if it came from this many failures."""
RATE_LIMITS = (0.0005, 0.5)
DEPARTED_GUILT = 0.8
"""The chance that a member of a failed group which has since left the queue was its culprit."""


def _all_sound(rate: float, count: int) -> float:
    """The rate is itself uncertain, so a long sound streak is likelier than its power would say."""
    return float((1 + rate * count / CONFIDENCE) ** -CONFIDENCE)


class Pool(NamedTuple):
    """Submissions that are not cleared for one task."""

    task: str
    mask: int
    rate: float
    ruled_out: float = 0.0
    """For a group that failed, the chance beforehand that it would pass."""

    def chance(self, mask: int) -> float:
        """That none of this pool within `mask` breaks the task."""
        sound = _all_sound(self.rate, (self.mask & mask).bit_count())
        return max(sound - self.ruled_out, 0.0) / (1 - self.ruled_out)


class Belief:
    def __init__(self, evidence: Evidence, numbers: Sequence[int]) -> None:
        """Judge `numbers`, the part of the queue that is open to scheduling."""
        self._evidence = evidence
        self.bits = {number: 1 << place for place, number in enumerate(numbers)}
        self._cleared: dict[str, set[int]] = {name: set() for name in evidence.facts.tasks}
        failures = []
        for result in evidence.facts.results:
            if result.passed:
                self._cleared.setdefault(result.task, set()).update(result.combination.members)
            else:
                failures.append(result)
        self._groups: dict[str, list[set[int]]] = {name: [] for name in evidence.facts.tasks}
        doubts = [(failure.task, self._in_doubt(failure)) for failure in failures]
        # A smaller group inside it explains a failure already. One that may have lost its culprit
        # explains nothing about those who remain, so it comes last.
        doubts.sort(key=lambda doubt: (not evidence.places.keys() >= doubt[1], len(doubt[1])))
        for task, group in doubts:
            groups = self._groups.setdefault(task, [])
            if group and all(group.isdisjoint(other) for other in groups):
                groups.append(group)
        self._known_culprits = {
            number for gs in self._groups.values() for g in gs if len(g) == 1 for number in g
        }
        self.pools = {task: self._pools(task) for task in self._groups}

    def mask(self, numbers: Iterable[int]) -> int:
        return sum(self.bits.get(number, 0) for number in numbers)

    def chance(self, mask: int, task: str) -> float:
        """That these submissions pass `task` together."""
        chance = 1.0
        for pool in self.pools.get(task, ()):
            if pool.mask & mask:
                chance *= pool.chance(mask)
        return chance

    def culprits(self) -> dict[int, str]:
        """The best guess at each group's culprit, as its bit, with the task that it breaks.

        The guess is the last member, because the prefixes ahead of that one are worth testing
        whether it is right or wrong.
        """
        return {
            1 << pool.mask.bit_length() - 1: task
            for task, pools in self.pools.items()
            for pool in pools
            if pool.ruled_out and pool.chance(pool.mask) < 0.5
        }

    def explains(self, members: Iterable[int], task: str) -> bool:
        """Whether a failure of `task` is expected from members that are out of the running."""
        outsiders = {number for number in members if number not in self.bits}
        return any(not outsiders.isdisjoint(group) for group in self._groups.get(task, ()))

    def _in_doubt(self, failure: Result) -> set[int]:
        evidence, (base, members) = self._evidence, failure.combination
        on_tip = base == evidence.facts.tip
        if on_tip and failure not in evidence.failures(members):
            return set()
        group = set(members) - self._cleared.get(failure.task, set())
        if group or not on_tip or not self.bits.keys() >= set(members):
            return group
        # Each has passed elsewhere, so they fail together: only a passing prefix clears anyone.
        for count in range(len(members) - 1, 0, -1):
            if evidence.has_passed_task(members[:count], failure.task):
                return set(members[count:])
        return set(members)

    def _pools(self, task: str) -> list[Pool]:
        rate = self._evidence.task(task).failure_rate
        if rate is None:
            rate = FIRST_FAILURE_RATE / max(len(self._evidence.facts.tasks), 1)
        rate = min(max(rate, RATE_LIMITS[0]), RATE_LIMITS[1])
        pools = []
        untested = self.bits.keys() - self._cleared.get(task, ())
        for group in self._groups[task]:
            untested -= group
            departed = len(group - self._evidence.places.keys() - self._known_culprits)
            ruled_out = _all_sound(rate, len(group) - departed) * (1 - DEPARTED_GUILT) ** departed
            pools.append(Pool(task, self.mask(group), rate, ruled_out))
        pools.append(Pool(task, self.mask(untested), rate))
        return [pool for pool in pools if pool.mask]
