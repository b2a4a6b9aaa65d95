"""Picks the set of runs with the best score, starting from the active ones."""

from collections.abc import Sequence
from typing import NamedTuple

from sluice.decide.model import SETUP, ActiveRun, Members, Start
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.schedule.options import LOOKAHEAD, Benefit, Option, Options, RunSet
from sluice.decide.verdicts.evidence import Evidence

KEEP_BONUS = 0.016
"""An active run's bonus, for each submission queued. It keeps near ties from swapping runs."""
START_UP_BONUS = 0.04
"""A further bonus, divided by a gate's seconds: a restart costs short gates the most."""
NEGLIGIBLE = 1e-6
LAG = 0.5
"""Seconds from choosing a run to its start. The choice did not see events in that time."""


class Choice(NamedTuple):
    cancels: list[ActiveRun]
    starts: list[Start]
    """Most valuable first."""


class Reserved(NamedTuple):
    """Combinations and colliding tasks that other runs hold, so no new run may."""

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
    keep_bonus = (KEEP_BONUS + START_UP_BONUS / lengths.gate) * min(options.waiting, LOOKAHEAD)
    current = [options.going(run) for run in going]
    candidates = [
        option
        for option in options.fresh()
        if option.members not in reserved.members and not option.colliding & reserved.colliding
    ]
    search = _Search(candidates, options.settled(), keep_bonus, _just_chosen(evidence, going))
    chosen = search.improve(current, slots) or search.last_resort(current, slots)
    for active, option in zip(going, current, strict=True):
        if active.combination.base == evidence.facts.tip:
            chosen = [option if _does_as_much(active, option, other) else other for other in chosen]
    chosen.sort(key=search.no_runs.gain, reverse=True)
    runs = [option.run for option in chosen]
    starts = [run for run in runs if isinstance(run, Start)]
    return Choice([run for run in going if run not in runs], starts)


def _does_as_much(active: ActiveRun, going: Option, other: Option) -> bool:
    """Whatever the scores, a run is never cancelled for one that would do no more."""
    is_gate = active.run.purpose == "gate"
    return going.members == other.members and (is_gate or going.tasks >= other.tasks)


def _just_chosen(evidence: Evidence, going: Sequence[ActiveRun]) -> list[ActiveRun]:
    """Runs started after the last result or submission. They are not replaced."""
    facts = evidence.facts
    times = [r.ended for r in evidence.results.all if r.task != SETUP or not r.passed]
    last_event = max(times + [entry.submitted for entry in facts.queue], default=0.0)
    return [
        active
        for active in going
        if active.run.started > last_event + LAG
        and active.combination.base == facts.tip
        and all(number in evidence.places for number in active.members)
    ]


class _Search:
    """Adds, swaps and drops one run at a time while the total score rises.

    It stops only when no step gains, so asking again with the same facts changes nothing.
    """

    def __init__(
        self,
        candidates: list[Option],
        settled: list[Benefit],
        keep_bonus: float,
        fixed: list[ActiveRun],
    ) -> None:
        self.settled, self.keep_bonus, self.fixed = settled, keep_bonus, fixed
        self.no_runs = RunSet(settled)
        scored = [(self.no_runs.gain(option), option) for option in candidates]
        self.candidates = sorted(scored, key=lambda pair: -pair[0])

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
            if not (option.benefits and option.run in self.fixed):
                rest = [other for other in chosen if other is not option]
                trials.append((self._score(option, rest), rest))
        for score, rest in sorted(trials, key=lambda trial: trial[0]):
            if score <= 0:
                return rest
            if len(rest) < slots and (better := self._best(rest, score)):
                return [*rest, better]
        return None

    def _score(self, option: Option, rest: list[Option]) -> float:
        gain = self._run_set(rest).gain(option)
        is_useful = option.benefits or option.bonus > 0
        return gain + self.keep_bonus if is_useful and isinstance(option.run, ActiveRun) else gain

    def last_resort(self, current: list[Option], slots: int) -> list[Option]:
        """If no run scores anything, run the shortest gate, which always makes progress."""
        pool = [*current, *(option for _, option in self.candidates if slots > 0)]
        gates = [option for option in pool if option.decisive]
        return [min(gates, key=lambda option: len(option.members))] if gates else []

    def _run_set(self, chosen: list[Option]) -> RunSet:
        return RunSet(sum((option.benefits for option in chosen), self.settled))

    def _best(self, chosen: list[Option], floor: float) -> Option | None:
        """The run that adds most to `chosen`, if that is more than `floor`."""
        run_set = self._run_set(chosen)
        taken = {option.members for option in chosen}
        busy = {task for option in chosen for task in option.colliding}
        best = None
        for ceiling, option in self.candidates:
            if ceiling <= floor + NEGLIGIBLE:
                break
            if option.members not in taken and busy.isdisjoint(option.colliding):
                gain = run_set.gain(option)
                if gain > floor + NEGLIGIBLE:
                    best, floor = option, gain
        return best
