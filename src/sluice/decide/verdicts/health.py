"""Whether the target is red (fails by itself), on which hosts, and which failures that excuses."""

from collections.abc import Iterator
from typing import NamedTuple

from sluice.decide.model import Observation
from sluice.decide.verdicts.chance import MAX_IN_A_ROW
from sluice.decide.verdicts.results import Results

_ENOUGH_HOSTS = 2
"""A tip that fails on this many hosts is taken to fail on all."""


class Streak(NamedTuple):
    """Controls that failed one task on one host, with no pass between them."""

    failures: list[Observation]
    is_certain: bool
    """There are too many failures to be chance."""
    may_be_red: bool
    """It is certain, or this tip has never passed the task."""
    ended_by: Observation | None = None
    """The pass that followed, on the same tip and host or on a later tip."""
    was_fixed: bool = False
    """The pass came after a landing, which may have held the fix."""

    @property
    def last(self) -> Observation:
        return self.failures[-1]

    @property
    def task(self) -> str:
        return self.last.task


class Health:
    def __init__(self, results: Results) -> None:
        self._results = results
        failed = dict.fromkeys(
            (result.task, result.host)
            for result in results.all
            if not result.passed and self._is_control(result)
        )
        self._streaks = [streak for task, host in failed for streak in self._streaks_of(task, host)]
        self.open_streaks = [streak for streak in self._streaks if streak.ended_by is None]
        certain = [streak for streak in self.open_streaks if streak.is_certain]
        failing = frozenset(streak.last.host for streak in certain)
        others = results.facts.hosts - failing
        passes_elsewhere = any(
            result.host in others and result.ended > streak.last.ended
            for streak in certain
            for result in results.real_passes(streak.task)
            if self._is_of_a_tip(result)
        )
        everywhere = not others or (len(failing) >= _ENOUGH_HOSTS and not passes_elsewhere)
        self.red = sorted(certain, key=lambda s: -s.last.ended) if everywhere else []
        """The streaks that prove the target itself broken, newest first."""
        self.sick_hosts = frozenset() if everywhere else failing
        """The hosts on which the tip fails, if it may still pass on others."""

    def excuses(self, failure: Observation) -> bool:
        """Whether the cause may be a sick host, an outage that is over, or a bug since fixed."""
        is_sick = failure.host in self.sick_hosts
        return is_sick or any(self._explains(streak, failure) for streak in self._streaks)

    def _explains(self, streak: Streak, failure: Observation) -> bool:
        if (end := streak.ended_by) is None or end.task != failure.task:
            return False
        if streak.was_fixed:
            return self._is_older(failure, end)
        is_earlier = failure.report.started < end.report.started
        return streak.is_certain and failure.host == end.host and is_earlier

    def predates_a_fix(self, result: Observation) -> bool:
        ends = (streak.ended_by for streak in self._streaks if streak.was_fixed)
        return any(end and self._is_older(result, end) for end in ends)

    def tip_also_fails(self, failure: Observation) -> bool:
        return any(streak.task == failure.task for streak in self.on_host(failure.host))

    def may_be_red(self, task: str) -> bool:
        return any(streak.may_be_red and streak.task == task for streak in self.open_streaks)

    def on_host(self, host: str) -> list[Streak]:
        """The open streaks that apply to this host, those of a red target first."""
        own = [streak for streak in self.open_streaks if streak.last.host == host]
        return self.red + [streak for streak in own if streak not in self.red]

    def without_red(self, tasks: tuple[str, ...], failure: Observation) -> tuple[str, ...]:
        """Drop other tasks that the tip is known to fail, since they would stop the run early."""
        with_needs = self._results.with_needs
        streaks = (s.last for s in self.on_host(failure.host) if s.is_certain)
        red = {last.task for last in streaks if not last.limit == failure.limit == "run"}
        red.difference_update(with_needs([failure.task]))
        return tuple(task for task in tasks if red.isdisjoint(with_needs([task])))

    def flakes(self) -> Iterator[Observation]:
        """Failures of a tip that then passed, and that were too few to have been an outage."""
        for streak in self._streaks:
            if streak.ended_by and not (streak.is_certain or streak.was_fixed):
                yield from streak.failures

    def _is_older(self, result: Observation, other: Observation) -> bool:
        tips = self._results.tips
        return tips.get(result.base, -1) < tips[other.base]

    def _is_control(self, result: Observation) -> bool:
        return self._is_of_a_tip(result) and result.run.purpose == "control" and not result.is_hang

    def _is_of_a_tip(self, result: Observation) -> bool:
        base, members, policy = result.combination
        return not members and policy == "old" and base in self._results.tips

    def _streaks_of(self, task: str, host: str) -> Iterator[Streak]:
        results, tips = self._results, self._results.tips
        events = [r for r in results.real_passes(task) if self._is_of_a_tip(r)]
        events += [
            result
            for result in results.of_task(task)
            if not result.passed and result.host == host and self._is_control(result)
        ]
        failures: list[Observation] = []
        for event in sorted(events, key=lambda event: (tips[event.base], event.ended)):
            if not event.passed:
                failures.append(event)
            elif failures and (event.host == host or event.base != failures[-1].base):
                yield self._streak(failures, event)
                failures = []
        if failures:
            yield self._streak(failures, None)

    def _streak(self, failures: list[Observation], ended_by: Observation | None) -> Streak:
        results, last = self._results, failures[-1]
        count = len(results.independent(failures))
        is_certain = count >= MAX_IN_A_ROW or results.beyond_chance(last.task, count)
        has_passed = any(r.combination == last.combination for r in results.real_passes(last.task))
        may_be_red = is_certain or not has_passed
        was_fixed = may_be_red and bool(ended_by and ended_by.combination != last.combination)
        return Streak(failures, is_certain, may_be_red, ended_by, was_fixed)
