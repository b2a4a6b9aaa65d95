"""The runs worth considering along the line, each with what it stands to achieve."""

from collections.abc import Iterable, Iterator, Sequence
from math import exp, prod
from typing import TypeVar

from sluice.decide.model import SETUP, ActiveRun, Members, Start
from sluice.decide.schedule.belief import Belief, Pool
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.schedule.line import lay_line
from sluice.decide.schedule.worth import Option, Stake
from sluice.decide.verdicts.evidence import Evidence

T = TypeVar("T")

LOOKAHEAD = 256
"""Submissions considered in a round, however long the queue."""
MOST_CUTS = 16
"""Prefixes considered along the line or through a pool, besides those that end a stretch."""
MOST_HUNTS = 5
"""Pools probed in a round, and tasks of one run that are valued for what they tell."""

# Worth is counted in submissions landed now. These were fitted with bench/scheduling.py.
HORIZON = 0.75
"""Gate lengths over which an outcome loses all but 1/e of its worth."""
BIT = 0.5
"""One bit about a culprit, for each submission that waits on it."""
BIT_GROWTH = 0.3
"""A bit about a longer task is worth more, by this power of its length."""
UNBLOCKS = 0.55
"""The gate that ends a stretch, for each submission behind it."""
CONVICTS = 0.4
"""A culprit's failure in its exact position, for each submission behind it."""
EMPTIES = 0.6
"""A gate that reaches the end of the queue, for each submission in its stretch."""
SLOT = 0.02
"""The cost of a slot for one gate length, for each submission in the queue."""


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
        self.numbers = waiting[:LOOKAHEAD]
        self.belief = Belief(evidence, self.numbers)
        self._pools = [pool for pools in self.belief.pools.values() for pool in pools]
        self._unplanned = [task for task in self.belief.pools if task not in self.facts.checks]
        self.line, self.convictions = lay_line(evidence, self.belief)
        self._colliding = colliding

    def settled(self) -> list[Stake]:
        """The gates that have passed, and wait only for the stretches ahead."""
        return [
            Stake(1.0, position.stretch, position.rung, self._chance(position.mask))
            for members, position in self.line.items()
            if self.evidence.has_passed(members)
        ]

    def going(self, run: ActiveRun) -> Option:
        base, members, _ = run.combination
        if run.left is None:
            tasks = self.evidence.results.with_needs(self._gate(members).tasks)
        else:
            # Price it as it was priced when chosen, or a task runner's hidden needs would make
            # every going run look worse than a fresh copy of itself.
            wanted = [t for t in run.left if t not in self.evidence.passed(members)]
            tasks = [
                t for t in self.evidence.results.with_needs(wanted or run.left) if t in run.left
            ]
        elapsed = self.lengths.elapsed(run, tasks)
        return self._price(run, members, tasks, elapsed, exact=base == self.facts.tip)

    def fresh(self) -> Iterator[Option]:
        for start in dict.fromkeys((*self._gates(), *self._convictions(), *self._probes())):
            members = start.members
            decided = self.evidence.failures(members) or self.evidence.has_passed(members)
            if not decided and self.evidence.can_build(members):
                tasks = self.evidence.results.with_needs(start.tasks)
                yield self._price(start, members, tasks)

    def _gates(self) -> Iterator[Start]:
        ends = [members for members, position in self.line.items() if position.ends_stretch]
        for members in dict.fromkeys((*ends, *_thinned(list(self.line)))):
            yield self._gate(members)

    def _gate(self, members: Members) -> Start:
        """A gate that starts with the tasks likeliest to fail for their length."""
        mask = self._mask(members)

        def safety(task: str) -> float:
            return (self.belief.chance(mask, task) - 1) / self.lengths.task(task)

        return Start(members, tuple(sorted(self.evidence.lacking(members), key=safety)), "gate")

    def _convictions(self) -> Iterator[Start]:
        for members, conviction in self.convictions.items():
            yield self._probe(members, conviction.task)

    def _probes(self) -> Iterator[Start]:
        """Cuts through each pool, leaving out whoever else might fail the same task."""
        line = next(reversed(self.line), ())
        for pool in sorted(self._pools, key=lambda pool: pool.chance(pool.mask))[:MOST_HUNTS]:
            others = sum(other.mask for other in self.belief.pools[pool.task]) - pool.mask
            members = tuple(n for n in line if not self.belief.bits[n] & others)
            cuts = [i + 1 for i, n in enumerate(members) if self.belief.bits[n] & pool.mask]
            for count in _thinned(cuts):
                if pool.task not in self.evidence.passed(members[:count]):
                    yield self._probe(members[:count], pool.task)

    def _probe(self, members: Members, task: str) -> Start:
        if task not in self.facts.checks or self.evidence.lacking(members) == (task,):
            return self._gate(members)
        return Start(members, (task,), "probe")

    def _price(
        self,
        run: ActiveRun | Start,
        members: Members,
        tasks: Sequence[str],
        elapsed: float = 0.0,
        *,
        exact: bool = True,
    ) -> Option:
        position = self.line.get(members)
        mask = self._mask(members)
        length = self.lengths.of(tasks) if tasks else self.lengths.gate
        stakes = list(self._findings(members, mask, tasks, elapsed))
        remaining = _remaining(length, elapsed)
        promptness = self._promptness(remaining)
        behind = self.waiting - mask.bit_length()
        bonus = -SLOT * self.waiting * remaining / self.lengths.gate
        if exact and position and set(tasks).issuperset(self.evidence.lacking(members)):
            chance = self._chance(mask)
            if chance:
                stakes.append(
                    Stake(promptness, position.stretch, position.rung, chance, position.urgency)
                )
            if position.rung < self.facts.batch:
                last = chance - self._chance(mask | 1 << mask.bit_length())
            else:
                last = chance
            unblocks = UNBLOCKS * last * behind if behind else EMPTIES * chance * position.rung
            bonus += promptness * position.urgency * unblocks
        elif exact and members in self.convictions:
            ahead = mask ^ self.belief.bits[members[-1]]
            guilty = self._chance(ahead) - self._chance(mask)
            urgency = self.convictions[members].urgency
            # With nothing left to pass ahead of it, it alone holds up the queue.
            weight = UNBLOCKS if urgency == 1 else CONVICTS * urgency
            bonus += promptness * weight * guilty * (behind + 1)
        is_set_up = isinstance(run, ActiveRun) and run.is_set_up
        colliding = self._colliding.intersection(tasks if is_set_up else (SETUP, *tasks))
        decisive = exact and (position is not None or members in self.convictions)
        return Option(run, members, frozenset(tasks), stakes, bonus, colliding, decisive)

    def _findings(
        self, members: Members, mask: int, tasks: Sequence[str], elapsed: float
    ) -> Iterator[Stake]:
        """What each task's result will tell about the last pool that the run cuts."""
        reached = 1.0
        tasks = list(dict.fromkeys((*self._unplanned, *tasks)))
        for count, task in enumerate(tasks[:MOST_HUNTS], 1):
            if members not in self.line and self.belief.explains(members, task):
                return
            pools = [pool for pool in self.belief.pools.get(task, ()) if pool.mask & mask]
            if not pools:
                continue
            *others, pool = sorted(pools, key=lambda pool: pool.mask & mask)
            reached *= prod(other.chance(mask) for other in others)
            promptness = self._promptness(_remaining(self.lengths.of(tasks[:count]), elapsed))
            rung, chance = (pool.mask & mask).bit_count(), pool.chance(mask)
            if reached and chance:
                yield Stake(promptness * reached, pool, rung, chance, self._bit_worth(pool))
            reached *= chance

    def _bit_worth(self, pool: Pool) -> float:
        first_place = (pool.mask & -pool.mask).bit_length() - 1
        share = self.lengths.task(pool.task) / self.lengths.gate
        # Where nearly every commit is tested anyway, the gates find the culprits.
        need = min((self.facts.batch - 1) / 4, 1.0)
        return BIT * need * (self.waiting - first_place) * float(share**BIT_GROWTH)

    def _mask(self, members: Members) -> int:
        position = self.line.get(members)
        return position.mask if position else self.belief.mask(members)

    def _chance(self, mask: int) -> float:
        return prod([pool.chance(mask) for pool in self._pools if pool.mask & mask])

    def _promptness(self, wait: float) -> float:
        return exp(-wait / (HORIZON * self.lengths.gate))


def _remaining(length: float, elapsed: float) -> float:
    return max(length - elapsed, 0.0)


def _thinned(items: Sequence[T]) -> Iterable[T]:
    """At most about MOST_CUTS of them: the last, and ever fewer from the front onwards."""
    if len(items) <= MOST_CUTS:
        return items
    places = {round((len(items) - 1) * (n / MOST_CUTS) ** 1.5) for n in range(MOST_CUTS + 1)}
    return [items[place] for place in sorted(places)]
