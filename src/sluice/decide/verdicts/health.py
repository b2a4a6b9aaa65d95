"""Whether the target fails by itself, on which hosts, and which failures that excuses."""

from collections.abc import Iterator
from typing import NamedTuple

from sluice.decide.model import Observation
from sluice.decide.verdicts.chance import MOST_IN_A_ROW
from sluice.decide.verdicts.results import Results

_ENOUGH_HOSTS = 2
"""A tip that fails on this many hosts is taken to fail on all."""


class Streak(NamedTuple):
    """Controls that failed one task on one host, with no pass between them."""

    failures: list[Observation]
    is_certain: bool
    """They are too many for chance."""
    may_be_red: bool
    ended_by: Observation | None = None
    """The pass that followed, on the same tip and host or on a later tip."""
    was_mended: bool = False
    """It ended with a landing, which may have held the fix."""

    @property
    def last(self) -> Observation:
        return self.failures[-1]


class Health:
    def __init__(self, results: Results) -> None:
        self._results = results
        failed = dict.fromkeys(
            (result.task, result.run.host)
            for result in results.all
            if not result.passed and self._is_control(result)
        )
        self._streaks = [streak for task, host in failed for streak in self._find(task, host)]
        self.standing = [streak for streak in self._streaks if streak.ended_by is None]
        certain = [streak for streak in self.standing if streak.is_certain]
        failing = frozenset(streak.last.run.host for streak in certain)
        others = results.facts.hosts - failing
        passes_elsewhere = any(
            result.run.host in others and result.ended > streak.last.ended
            for streak in certain
            for result in results.real_passes(streak.last.task)
            if self._is_of_a_tip(result)
        )
        everywhere = not others or (len(failing) >= _ENOUGH_HOSTS and not passes_elsewhere)
        self.red = sorted(certain, key=lambda s: -s.last.ended) if everywhere else []
        """What the target is known to fail by itself, the latest news first."""
        self.sick_hosts = frozenset() if everywhere else failing
        """Where it fails, while other hosts have yet to be tried."""

    def excuses(self, failure: Observation) -> bool:
        """Whether it may be down to trouble that is now over, or that another host is free of."""
        host = failure.run.host
        if host in self.sick_hosts:
            return True
        for streak in self._streaks:
            if (end := streak.ended_by) is None or end.task != failure.task:
                continue
            if streak.was_mended:
                if self._is_older(failure, end):
                    return True
            elif (
                streak.is_certain
                and host == end.run.host
                and failure.report.started < end.report.started
            ):
                return True
        return False

    def predates_a_fix(self, result: Observation) -> bool:
        ends = (streak.ended_by for streak in self._streaks if streak.was_mended)
        return any(end and self._is_older(result, end) for end in ends)

    def casts_doubt_on(self, failure: Observation) -> bool:
        """Whether the tip's latest word on the same task is a failure too."""
        return any(streak.last.task == failure.task for streak in self.on_host(failure.run.host))

    def may_be_red(self, task: str) -> bool:
        return any(streak.may_be_red and streak.last.task == task for streak in self.standing)

    def on_host(self, host: str) -> list[Streak]:
        """The standing streaks that bear on a failure there, the certain ones first."""
        own = [streak for streak in self.standing if streak.last.run.host == host]
        return self.red + [streak for streak in own if streak not in self.red]

    def without_red(self, tasks: tuple[str, ...], failure: Observation) -> tuple[str, ...]:
        """Less other tasks that the tip is known to fail, which would stop a run short."""
        with_needs = self._results.with_needs
        streaks = (s.last for s in self.on_host(failure.run.host) if s.is_certain)
        red = {last.task for last in streaks if not last.limit == failure.limit == "run"}
        red.difference_update(with_needs([failure.task]))
        return tuple(task for task in tasks if red.isdisjoint(with_needs([task])))

    def flakes(self) -> Iterator[Observation]:
        """Failures of a tip that then passed, and that were too few to have been an outage."""
        for streak in self._streaks:
            if streak.ended_by and not (streak.is_certain or streak.was_mended):
                yield from streak.failures

    def _is_older(self, result: Observation, other: Observation) -> bool:
        tips = self._results.tips
        return tips.get(result.combination.base, -1) < tips[other.combination.base]

    def _is_control(self, result: Observation) -> bool:
        return self._is_of_a_tip(result) and result.run.purpose == "control" and not result.is_hang

    def _is_of_a_tip(self, result: Observation) -> bool:
        base, members, policy = result.combination
        return not members and policy == "old" and base in self._results.tips

    def _find(self, task: str, host: str) -> Iterator[Streak]:
        results, tips = self._results, self._results.tips
        events = [r for r in results.real_passes(task) if self._is_of_a_tip(r)]
        events += [
            result
            for result in results.of_task(task)
            if not result.passed and result.run.host == host and self._is_control(result)
        ]
        failures: list[Observation] = []
        for event in sorted(events, key=lambda event: (tips[event.combination.base], event.ended)):
            if not event.passed:
                failures.append(event)
            elif failures and (
                event.run.host == host or event.combination.base != failures[-1].combination.base
            ):
                yield self._streak(failures, event)
                failures = []
        if failures:
            yield self._streak(failures, None)

    def _streak(self, failures: list[Observation], ended_by: Observation | None) -> Streak:
        results, last = self._results, failures[-1]
        count = len(results.counted(failures))
        is_certain = count >= MOST_IN_A_ROW or results.beyond_chance(last.task, count)
        has_passed = any(r.combination == last.combination for r in results.real_passes(last.task))
        # A tip that has passed, and has failed too seldom since to be sure, needed no fix.
        may_be_red = is_certain or not has_passed
        was_mended = may_be_red and bool(ended_by and ended_by.combination != last.combination)
        return Streak(failures, is_certain, may_be_red, ended_by, was_mended)
