"""Lists the runs to choose from, and scores them in submissions landed sooner."""

from collections.abc import Iterable, Iterator, Sequence
from math import exp, log2, prod
from typing import NamedTuple, TypeVar

from sluice.decide.model import SETUP, ActiveRun, Members, Start
from sluice.decide.schedule.belief import Belief, Pool, expected_order
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.verdicts.evidence import Evidence

T = TypeVar("T")

LOOKAHEAD = 256
"""Submissions considered in a round, however long the queue."""
MAX_CUTS = 16
"""Prefixes considered of the expected order or of a pool, besides those that end a batch."""
MAX_PROBES = 5
"""Pools probed in a round, and tasks of one run that score for what they reveal."""

# Weights, fitted with bench/scheduling.py. Landing one submission now scores 1.
HORIZON = 0.75
"""Gate lengths over which an outcome loses all but 1/e of its score."""
BIT = 0.5
"""One bit about a culprit, for each submission that waits on it."""
BIT_GROWTH = 0.3
"""A bit about a longer task is worth more, by this power of its length."""
UNBLOCKS = 0.55
"""The gate that ends a batch, for each submission behind it."""
CONFIRMS = 0.4
"""A culprit's failure in its place, for each submission behind it."""
EMPTIES = 0.6
"""A gate that reaches the end of the queue, for each submission in its batch."""
SLOT = 0.02
"""The cost of a slot for one gate length, for each submission in the queue."""


class Benefit(NamedTuple):
    """One thing that a run achieves: it lands part of a batch, or narrows down a pool."""

    promptness: float
    """1 for an outcome that comes now, falling towards 0 the later or less likely it is."""
    group: int | Pool
    """The index of the batch, or the pool."""
    prefix_length: int
    chance: float
    """The chance that the prefix passes."""
    weight: float = 1.0


class Option(NamedTuple):
    """A run that is going, or one that could be."""

    run: ActiveRun | Start
    members: Members
    tasks: frozenset[str]
    benefits: list[Benefit]
    bonus: float
    """Its score whatever else runs, less the cost of its slot."""
    colliding: frozenset[str]
    decisive: bool
    """It tests a prefix of the expected order, or a likely culprit in its place."""


class RunSet:
    """Runs overlap in what they achieve, so each scores only what it adds to the others.

    For a prefix, that depends on the next shorter and next longer one that others finish first.
    """

    def __init__(self, benefits: Iterable[Benefit]) -> None:
        self._groups: dict[int | Pool, list[Benefit]] = {}
        for benefit in sorted(benefits, key=lambda benefit: -benefit.promptness):
            self._groups.setdefault(benefit.group, []).append(benefit)

    def gain(self, option: Option) -> float:
        return option.bonus + sum(map(self._gain, option.benefits))

    def _gain(self, benefit: Benefit) -> float:
        """What it adds, summed over the intervals between the other runs' results."""
        level, group, length, chance, weight = benefit
        lands = isinstance(group, int)
        total, shorter, shorter_chance, longer_chance = 0.0, 0, 1.0, 0.0
        for other in (*self._groups.get(group, ()), None):
            until = other.promptness if other else 0.0
            if until < level:
                if lands:
                    added = (length - shorter) * max(chance - longer_chance, 0.0)
                else:
                    added = _bits(shorter_chance - chance, chance - longer_chance)
                total += (level - until) * added
                level = until
            if other is None or other.prefix_length == length:
                break
            if other.prefix_length > length:
                longer_chance = max(longer_chance, other.chance)
            elif other.prefix_length > shorter:
                shorter, shorter_chance = other.prefix_length, other.chance
        return total * weight


class Options:
    def __init__(
        self,
        evidence: Evidence,
        lengths: Lengths,
        waiting: Sequence[int],
        colliding: frozenset[str],
    ) -> None:
        self.evidence, self.lengths, self.facts = evidence, lengths, evidence.facts
        self.waiting = len(waiting)
        self.belief = Belief(evidence, waiting[:LOOKAHEAD])
        self._pools = [pool for pools in self.belief.pools.values() for pool in pools]
        self._unplanned = [task for task in self.belief.pools if task not in self.facts.checks]
        self.prefixes, self.culprits = expected_order(evidence, self.belief)
        self._colliding, self._with_needs = colliding, evidence.results.with_needs

    def settled(self) -> list[Benefit]:
        """The gates that have passed, and wait only for the batches ahead."""
        return [
            Benefit(1.0, prefix.batch, prefix.length, self._chance(prefix.mask))
            for members, prefix in self.prefixes.items()
            if self.evidence.has_passed(members)
        ]

    def going(self, run: ActiveRun) -> Option:
        base, members, _ = run.combination
        if run.left is None:
            tasks = self._with_needs(self._gate(members).tasks)
        else:
            # Score it as when it was chosen, or a task runner's hidden needs would make every
            # active run look worse than a fresh copy of itself.
            wanted = [t for t in run.left if t not in self.evidence.passed(members)]
            tasks = [t for t in self._with_needs(wanted or run.left) if t in run.left]
        elapsed = self.lengths.elapsed(run, tasks)
        return self._option(run, members, tasks, elapsed, on_tip=base == self.facts.tip)

    def fresh(self) -> Iterator[Option]:
        culprits = (self._probe(members, each.task) for members, each in self.culprits.items())
        for start in dict.fromkeys((*self._gates(), *culprits, *self._probes())):
            members = start.members
            decided = self.evidence.failures(members) or self.evidence.has_passed(members)
            if not decided and self.evidence.can_build(members):
                yield self._option(start, members, self._with_needs(start.tasks))

    def _gates(self) -> Iterator[Start]:
        ends = [members for members, prefix in self.prefixes.items() if prefix.ends_batch]
        for members in dict.fromkeys((*ends, *_thinned(list(self.prefixes)))):
            yield self._gate(members)

    def _gate(self, members: Members) -> Start:
        """A gate that starts with the tasks likeliest to fail for their length."""
        mask = self._mask(members)

        def safety(task: str) -> float:
            return (self.belief.chance(mask, task) - 1) / self.lengths.task(task)

        tasks = sorted(self.evidence.tasks_to_run(members), key=safety)
        return Start(members, tuple(tasks), "gate")

    def _probes(self) -> Iterator[Start]:
        """Prefixes of each pool, leaving out anyone else who might fail the same task."""
        order = next(reversed(self.prefixes), ())
        for pool in sorted(self._pools, key=lambda pool: pool.chance(pool.mask))[:MAX_PROBES]:
            others = sum(other.mask for other in self.belief.pools[pool.task]) - pool.mask
            members = tuple(n for n in order if not self.belief.bits[n] & others)
            cuts = [i + 1 for i, n in enumerate(members) if self.belief.bits[n] & pool.mask]
            for count in _thinned(cuts):
                if pool.task not in self.evidence.passed(members[:count]):
                    yield self._probe(members[:count], pool.task)

    def _probe(self, members: Members, task: str) -> Start:
        if task not in self.facts.checks or self.evidence.tasks_to_run(members) == (task,):
            return self._gate(members)
        return Start(members, (task,), "probe")

    def _option(
        self,
        run: ActiveRun | Start,
        members: Members,
        tasks: Sequence[str],
        elapsed: float = 0.0,
        *,
        on_tip: bool = True,
    ) -> Option:
        prefix = self.prefixes.get(members)
        mask = self._mask(members)
        length = self.lengths.of(tasks) if tasks else self.lengths.gate
        benefits = list(self._information(members, mask, tasks, elapsed))
        remaining = _remaining(length, elapsed)
        promptness = self._promptness(remaining)
        behind = self.waiting - mask.bit_length()
        bonus = -SLOT * self.waiting * remaining / self.lengths.gate
        if on_tip and prefix and set(tasks).issuperset(self.evidence.tasks_to_run(members)):
            chance, urgency = self._chance(mask), prefix.urgency
            if chance:
                benefits.append(Benefit(promptness, prefix.batch, prefix.length, chance, urgency))
            is_last = chance  # it passes, and the batch is full or the next submission fails
            if prefix.length < self.facts.batch:
                is_last -= self._chance(mask | 1 << mask.bit_length())
            unblocks = UNBLOCKS * is_last * behind if behind else EMPTIES * chance * prefix.length
            bonus += promptness * urgency * unblocks
        elif on_tip and members in self.culprits:
            ahead = mask ^ self.belief.bits[members[-1]]
            guilty = self._chance(ahead) - self._chance(mask)
            urgency = self.culprits[members].urgency
            # With nothing left to pass ahead of it, it alone holds up the queue.
            weight = UNBLOCKS if urgency == 1 else CONFIRMS * urgency
            bonus += promptness * weight * guilty * (behind + 1)
        is_set_up = isinstance(run, ActiveRun) and run.is_set_up
        colliding = self._colliding.intersection(tasks if is_set_up else (SETUP, *tasks))
        decisive = on_tip and (prefix is not None or members in self.culprits)
        return Option(run, members, frozenset(tasks), benefits, bonus, colliding, decisive)

    def _information(
        self, members: Members, mask: int, tasks: Sequence[str], elapsed: float
    ) -> Iterator[Benefit]:
        """What each task's result will reveal about the last pool that the run tests."""
        reached = 1.0
        tasks = list(dict.fromkeys((*self._unplanned, *tasks)))
        for count, task in enumerate(tasks[:MAX_PROBES], 1):
            if members not in self.prefixes and self.belief.explains(members, task):
                return
            pools = [pool for pool in self.belief.pools.get(task, ()) if pool.mask & mask]
            if not pools:
                continue
            *others, pool = sorted(pools, key=lambda pool: pool.mask & mask)
            reached *= prod(other.chance(mask) for other in others)
            promptness = self._promptness(_remaining(self.lengths.of(tasks[:count]), elapsed))
            length, chance = (pool.mask & mask).bit_count(), pool.chance(mask)
            if reached and chance:
                yield Benefit(promptness * reached, pool, length, chance, self._bit_weight(pool))
            reached *= chance

    def _bit_weight(self, pool: Pool) -> float:
        first_place = (pool.mask & -pool.mask).bit_length() - 1
        share = self.lengths.task(pool.task) / self.lengths.gate
        # Where nearly every commit is tested anyway, the gates find the culprits.
        need = min((self.facts.batch - 1) / 4, 1.0)
        return BIT * need * (self.waiting - first_place) * float(share**BIT_GROWTH)

    def _mask(self, members: Members) -> int:
        prefix = self.prefixes.get(members)
        return prefix.mask if prefix else self.belief.mask(members)

    def _chance(self, mask: int) -> float:
        return prod([pool.chance(mask) for pool in self._pools if pool.mask & mask])

    def _promptness(self, wait: float) -> float:
        return exp(-wait / (HORIZON * self.lengths.gate))


def _bits(fails: float, passes: float) -> float:
    """The information in telling two cases apart, weighted by the chance that either holds."""
    if fails <= 0 or passes <= 0:
        return 0.0
    either = fails + passes
    return fails * log2(either / fails) + passes * log2(either / passes)


def _remaining(length: float, elapsed: float) -> float:
    return max(length - elapsed, 0.0)


def _thinned(items: Sequence[T]) -> Iterable[T]:
    """About MAX_CUTS of the items: the last, and more from the front than from the back."""
    if len(items) <= MAX_CUTS:
        return items
    places = {round((len(items) - 1) * (n / MAX_CUTS) ** 1.5) for n in range(MAX_CUTS + 1)}
    return [items[place] for place in sorted(places)]
