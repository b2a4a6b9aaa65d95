"""Estimates who broke what. This only steers the runs; it never lands or blames.

It assumes one culprit per failure: a pass clears all of a combination's members for that task,
and a failure leaves a group that holds a culprit. Where that is wrong, the next result corrects
it. Sets of submissions are bit masks over their places in the queue.
"""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from sluice.decide.model import Members, Observation
from sluice.decide.verdicts.evidence import Evidence

DEFAULT_FAILURE_RATE = 0.07
"""The chance that a submission breaks some task, until history says otherwise."""
CONFIDENCE = 2.0
"""A failure rate is trusted as if it came from this many failures."""
RATE_LIMITS = (0.0005, 0.5)
CULPRIT_LEFT = 0.8
"""The chance that a member of a failed group which has since left the queue was its culprit."""
OVERLOAD = 0.2
"""The chance that a sound run times out beside others, if none of those finished."""
MAX_BATCHES = 32
DEFERRED = 0.9
"""The factor on a run's score for each undecided batch or culprit ahead of it."""


def _all_sound(rate: float, count: int) -> float:
    """The chance that `count` submissions all pass, allowing for the rate being uncertain."""
    return float((1 + rate * count / CONFIDENCE) ** -CONFIDENCE)


class Pool(NamedTuple):
    """Submissions that are not cleared for one task."""

    task: str
    mask: int
    rate: float
    ruled_out: float = 0.0
    """For a group that failed, the prior chance that it would have passed."""

    def chance(self, mask: int) -> float:
        """The chance that none of this pool within `mask` breaks the task."""
        sound = _all_sound(self.rate, (self.mask & mask).bit_count())
        return max(sound - self.ruled_out, 0.0) / (1 - self.ruled_out)


class _Group(NamedTuple):
    """Submissions of which one has probably broken a task."""

    task: str
    members: set[int]
    noise: float


class Belief:
    def __init__(self, evidence: Evidence, numbers: Sequence[int]) -> None:
        """`numbers` is the part of the queue that can be scheduled."""
        self._evidence = evidence
        self.bits = {number: 1 << place for place, number in enumerate(numbers)}
        facts = evidence.facts
        self._cleared: dict[str, set[int]] = {name: set() for name in facts.checks}
        results = [result for result in evidence.valid if result.combination.policy == "old"]
        for result in results:
            if result.passed:
                self._cleared.setdefault(result.task, set()).update(result.members)
        for combination, tasks in facts.replays.items():
            for task in tasks:
                self._cleared.setdefault(task, set()).update(combination.members)
        self._groups: dict[str, list[_Group]] = {name: [] for name in facts.checks}
        failed = [
            _Group(result.task, self._possible_culprits(result), self._noise(result))
            for result in results
            if not result.passed
        ]
        # One that has failed too often to be trusted on one pass will probably fail again.
        failed += [
            _Group(task, {number}, 0.0)
            for number in numbers
            for task in sorted(evidence.unproven((number,)))
        ]
        # Of overlapping groups, keep the smallest. A group whose culprit may have left the queue
        # says little about the rest, so it comes last.
        self._open = evidence.places.keys() - {s.entry.number for s in evidence.suspects}
        failed = [group for group in failed if not self._open.isdisjoint(group.members)]
        failed.sort(key=lambda g: (not self._open >= g.members, len(g.members)))
        self._known_culprits: set[int] = set()
        for group in failed:
            groups = self._groups.setdefault(group.task, [])
            if group.members and all(group.members.isdisjoint(other.members) for other in groups):
                groups.append(group)
                self._known_culprits |= group.members if len(group.members) == 1 else set()
        self.pools = {task: self._pools(task) for task in self._groups}

    def mask(self, numbers: Iterable[int]) -> int:
        return sum(self.bits.get(number, 0) for number in numbers)

    def chance(self, mask: int, task: str) -> float:
        """The chance that these submissions pass `task` together."""
        return prod(pool.chance(mask) for pool in self.pools.get(task, ()) if pool.mask & mask)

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
        """Whether a member that is no longer being scheduled would probably fail `task`."""
        outsiders = {number for number in members if number not in self.bits}
        groups = [group.members for group in self._groups.get(task, ())]
        groups += [{s.entry.number} for s in self._evidence.suspects if s.last.task == task]
        return any(not outsiders.isdisjoint(group) for group in groups)

    def _noise(self, failure: Observation) -> float:
        """The chance of such a failure with no culprit. Flakes are left out: allowing for them
        was slower in bench/flakes.py."""
        is_crowded = failure.report.timed_out and not self._evidence.results.is_undisturbed(failure)
        return OVERLOAD if is_crowded else 0.0

    def _possible_culprits(self, failure: Observation) -> set[int]:
        evidence, members = self._evidence, failure.members
        on_tip = failure.base == evidence.facts.tip
        if on_tip and failure not in evidence.failures(members):
            return set()
        group = set(members) - self._cleared.get(failure.task, set())
        if group or not on_tip or not self.bits.keys() >= set(members):
            return group
        # Each has passed elsewhere, so they fail together: only a passing prefix clears anyone.
        for count in range(len(members) - 1, 0, -1):
            if failure.task in evidence.passed(members[:count]):
                return set(members[count:])
        return set(members)

    def _pools(self, task: str) -> list[Pool]:
        rate = self._evidence.results.task(task).failure_rate
        if rate is None:
            rate = DEFAULT_FAILURE_RATE / max(len(self._evidence.facts.checks), 1)
        elif judged := self._evidence.facts.rate_samples:
            # Most suspects will be blamed, and their verdicts may be some runs away.
            failed = [suspect.last.task for suspect in self._evidence.suspects]
            rate = (rate * judged + failed.count(task)) / (judged + len(failed))
        rate = min(max(rate, RATE_LIMITS[0]), RATE_LIMITS[1])
        pools = []
        untested = self.bits.keys() - self._cleared.get(task, ())
        for _, group, noise in self._groups[task]:
            untested -= group
            departed = len(group - self._open - self._known_culprits)
            ruled_out = _all_sound(rate, len(group) - departed) * (1 - CULPRIT_LEFT) ** departed
            pools.append(Pool(task, self.mask(group), rate, ruled_out * (1 - noise)))
        pools.append(Pool(task, self.mask(untested), rate))
        return [pool for pool in pools if pool.mask]


class Prefix(NamedTuple):
    """A prefix of the expected order."""

    mask: int
    batch: int
    """Which batch it ends in."""
    length: int
    """How many of that batch it holds."""
    urgency: float
    """1 if it could land as soon as it passed."""
    ends_batch: bool = False


class LikelyCulprit(NamedTuple):
    task: str
    urgency: float


def expected_order(
    evidence: Evidence, belief: Belief
) -> tuple[dict[Members, Prefix], dict[Members, LikelyCulprit]]:
    """The queue as it will land if the guessed culprits are right, and each culprit in its place.

    It is split at each culprit and at the batch limit. Each batch needs a gate of its own.
    """
    prefixes: dict[Members, Prefix] = {}
    culprits: dict[Members, LikelyCulprit] = {}
    guesses, parents = belief.culprits(), evidence.parents
    members: Members = ()
    mask = batch = length = 0
    urgency = 1.0
    for number, bit in belief.bits.items():
        task, with_it = guesses.get(bit), (*members, number)
        orphan = number in parents and not parents[number].issubset(members)
        accused = task and not orphan and task not in evidence.passed(with_it)
        if length and (accused or orphan or length == evidence.facts.batch):
            prefixes[members] = prefixes[members]._replace(ends_batch=True)
            batch, length = batch + 1, 0
            urgency *= 1.0 if evidence.has_passed(members) else DEFERRED
        if batch > MAX_BATCHES or with_it in evidence.facts.unbuildable:
            break
        if task and accused:
            culprits[with_it] = LikelyCulprit(task, urgency)
            urgency *= 1.0 if evidence.failures(with_it) else DEFERRED
        elif not orphan:
            members, mask, length = with_it, mask | bit, length + 1
            prefixes[members] = Prefix(mask, batch, length, urgency)
    return prefixes, culprits
