"""What a set of runs is worth, in submissions landed sooner.

Runs overlap in what they achieve, so each is worth only what it adds to the others. A run holds
*stakes*: rungs on a ladder of ever longer prefixes. What a rung adds depends on the nearest rungs
above and below it that other runs will have reached by then.
"""

from collections.abc import Iterable
from math import log2
from typing import NamedTuple

from sluice.decide.model import ActiveRun, Members, Start
from sluice.decide.schedule.belief import Pool


class Stake(NamedTuple):
    promptness: float
    """1 for an outcome that comes now, falling towards 0 the later or less likely it is."""
    ladder: int | Pool
    """A stretch of the queue that can land on one run, or a pool to be told apart."""
    rung: int
    """How many of its members the run holds."""
    chance: float
    """That they pass."""
    weight: float = 1.0


class Option(NamedTuple):
    """A run that is going, or one that could be."""

    run: ActiveRun | Start
    members: Members
    tasks: frozenset[str]
    stakes: list[Stake]
    bonus: float
    """What it is worth whatever else runs, less the cost of its slot."""
    colliding: frozenset[str]
    decisive: bool
    """Whether it tests a prefix of the line, or a culprit in its place."""


class Portfolio:
    """The stakes of some runs, against which to price one more."""

    def __init__(self, stakes: Iterable[Stake]) -> None:
        self._ladders: dict[int | Pool, list[Stake]] = {}
        for stake in sorted(stakes, key=lambda stake: -stake.promptness):
            self._ladders.setdefault(stake.ladder, []).append(stake)

    def gain(self, option: Option) -> float:
        return option.bonus + sum(map(self._gain, option.stakes))

    def _gain(self, stake: Stake) -> float:
        """What the stake adds, summed over the spells between the arrivals of its rivals."""
        level, ladder, rung, chance, weight = stake
        lands = isinstance(ladder, int)
        total, rung_below, chance_below, chance_above = 0.0, 0, 1.0, 0.0
        for rival in (*self._ladders.get(ladder, ()), None):
            until = rival.promptness if rival else 0.0
            if until < level:
                if lands:
                    added = (rung - rung_below) * max(chance - chance_above, 0.0)
                else:
                    added = _bits(chance_below - chance, chance - chance_above)
                total += (level - until) * added
                level = until
            if rival is None or rival.rung == rung:
                break
            if rival.rung > rung:
                chance_above = max(chance_above, rival.chance)
            elif rival.rung > rung_below:
                rung_below, chance_below = rival.rung, rival.chance
        return total * weight


def _bits(fails: float, passes: float) -> float:
    """The information in telling two cases apart, weighted by the chance that either holds."""
    if fails <= 0 or passes <= 0:
        return 0.0
    either = fails + passes
    return fails * log2(either / fails) + passes * log2(either / passes)
