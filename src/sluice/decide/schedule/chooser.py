"""Picks the set of runs that is worth most, starting from those that are going."""

from collections.abc import Sequence
from typing import NamedTuple

from sluice.decide.model import SETUP, ActiveRun, Members, Start
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.schedule.options import LOOKAHEAD, Options
from sluice.decide.schedule.worth import Option, Portfolio, Stake
from sluice.decide.verdicts.evidence import Evidence

UNDER_WAY = 0.016
"""The worth of a run's having started, for each submission queued. It stops near ties churning."""
START_UP = 0.04
"""More of the same, divided by the gate's length in seconds: short gates feel start-up most."""
NEGLIGIBLE = 1e-6
LAG = 0.5
"""Seconds from choosing a run to its start, in which news may come that the choice did not see."""


class Choice(NamedTuple):
    cancels: list[ActiveRun]
    starts: list[Start]
    """Most valuable first."""


class Reserved(NamedTuple):
    """What other runs hold, and no new one may."""

    members: frozenset[Members]
    colliding: frozenset[str]


def choose(
    evidence: Evidence,
    lengths: Lengths,
    waiting: Sequence[int],
    colliding: frozenset[str],
    going: Sequence[ActiveRun],
    slots: int,
    reserved: Reserved,
) -> Choice:
    """Share `slots` between the `going` runs and new ones, for the `waiting` submissions."""
    options = Options(evidence, lengths, waiting, colliding)
    loyalty = (UNDER_WAY + START_UP / lengths.gate) * min(options.waiting, LOOKAHEAD)
    under_way = [options.going(run) for run in going]
    candidates = [
        option
        for option in options.fresh()
        if option.members not in reserved.members and not option.colliding & reserved.colliding
    ]
    search = _Search(
        candidates, options.settled(), loyalty, _chosen_since_the_news(evidence, going)
    )
    chosen = search.improve(under_way, slots) or search.last_resort(under_way, slots)
    for active, option in zip(going, under_way, strict=True):
        if active.combination.base == evidence.facts.tip:
            chosen = [option if _does_as_much(active, option, other) else other for other in chosen]
    runs = [option.run for option in chosen]
    fresh = [option for option in chosen if isinstance(option.run, Start)]
    fresh.sort(key=search.nothing.gain, reverse=True)
    starts = [option.run for option in fresh if isinstance(option.run, Start)]
    return Choice([run for run in going if run not in runs], starts)


def _does_as_much(active: ActiveRun, going: Option, other: Option) -> bool:
    """However the two are priced, a run is never cancelled for one that would do no more."""
    is_gate = active.run.purpose == "gate"
    return going.members == other.members and (is_gate or going.tasks >= other.tasks)


def _chosen_since_the_news(evidence: Evidence, going: Sequence[ActiveRun]) -> list[ActiveRun]:
    """The runs not to swap: with nothing new, a better one could only be a misjudged one."""
    facts = evidence.facts
    times = [r.ended for r in evidence.results.all if r.task != SETUP or not r.passed]
    news = max(times + [entry.submitted for entry in facts.queue], default=0.0)
    return [
        run
        for run in going
        if run.run.started > news + LAG
        and run.combination.base == facts.tip
        and all(number in evidence.places for number in run.combination.members)
    ]


class _Search:
    """Adds, swaps and drops one run at a time for as long as the whole gains by it.

    It stops only where no such step gains, so asking again with the same facts changes nothing.
    """

    def __init__(
        self, candidates: list[Option], settled: list[Stake], loyalty: float, fixed: list[ActiveRun]
    ) -> None:
        self.settled, self.loyalty, self.fixed = settled, loyalty, fixed
        self.nothing = Portfolio(settled)
        priced = [(self.nothing.gain(option), option) for option in candidates]
        self.candidates = sorted(priced, key=lambda pair: -pair[0])

    def improve(self, chosen: list[Option], slots: int) -> list[Option]:
        chosen = self._filled(chosen, slots)
        while (step := self._step(chosen, slots)) is not None:
            chosen = self._filled(step, slots)
        return chosen

    def _filled(self, chosen: list[Option], slots: int) -> list[Option]:
        while len(chosen) < slots and (extra := self._best(chosen, 0.0)):
            chosen = [*chosen, extra]
        return chosen

    def _step(self, chosen: list[Option], slots: int) -> list[Option] | None:
        """`chosen` with one run swapped or dropped, the least useful first; None if none gains."""
        trials = []
        for option in chosen:
            if not (option.stakes and option.run in self.fixed):
                rest = [other for other in chosen if other is not option]
                trials.append((self._worth(option, rest), rest))
        for worth, rest in sorted(trials, key=lambda trial: trial[0]):
            if worth <= 0:
                return rest
            if len(rest) < slots and (better := self._best(rest, worth)):
                return [*rest, better]
        return None

    def _worth(self, option: Option, rest: list[Option]) -> float:
        gain = self._portfolio(rest).gain(option)
        is_useful = option.stakes or option.bonus > 0
        return gain + self.loyalty if is_useful and isinstance(option.run, ActiveRun) else gain

    def last_resort(self, under_way: list[Option], slots: int) -> list[Option]:
        """Belief may see no worth in any run. The shortest gate always gets the queue somewhere."""
        pool = [*under_way, *(option for _, option in self.candidates if slots > 0)]
        gates = [option for option in pool if option.decisive]
        return [min(gates, key=lambda option: len(option.members))] if gates else []

    def _portfolio(self, chosen: list[Option]) -> Portfolio:
        return Portfolio([*self.settled, *(stake for option in chosen for stake in option.stakes)])

    def _best(self, chosen: list[Option], floor: float) -> Option | None:
        """The run that adds most to `chosen`, if that is more than `floor`."""
        portfolio = self._portfolio(chosen)
        taken = {option.members for option in chosen}
        busy = {task for option in chosen for task in option.colliding}
        best = None
        for ceiling, option in self.candidates:
            if ceiling <= floor + NEGLIGIBLE:
                break
            if option.members not in taken and busy.isdisjoint(option.colliding):
                gain = portfolio.gain(option)
                if gain > floor + NEGLIGIBLE:
                    best, floor = option, gain
        return best
