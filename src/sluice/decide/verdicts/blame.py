"""Decides whether a suspect is at fault, or the target, or which runs would tell.

A *repeat* runs the failed tasks again with only the suspect merged. A *control* runs them on the
tip without it. The suspect is blamed when all of this holds on one host:

1. It has failed the task too often for a flake (`chance.py`).
2. A run without it passed between two of those failures, so no single outage explains them.
3. It failed by itself on a tip that has passed the same tasks since the first failure, so the
   target is not broken.

The target is blamed instead if the tip fails too and nothing in the queue fixes it.
"""

from typing import NamedTuple

from sluice.decide.model import SETUP, Blame, Cause, Observation, Start
from sluice.decide.verdicts import red_target
from sluice.decide.verdicts.chance import MAX_IN_A_ROW, is_out_of_tries
from sluice.decide.verdicts.evidence import Evidence, Suspect
from sluice.decide.verdicts.health import Streak
from sluice.decide.verdicts.results import look_alike

_CANNOT_START = (126, 127)  # the shell's "not executable" and "not found"
_SIDE_BY_SIDE = 0.1
"""The share of its length by which a control may start later than the repeat beside it."""


class BlameDecision(NamedTuple):
    blame: Blame | None = None
    runs: tuple[Start, ...] = ()
    """The runs needed before there can be a verdict."""
    tip_failed: bool = False
    """The tip has failed too, so the whole queue waits on these runs."""


def investigate(evidence: Evidence, suspect: Suspect) -> BlameDecision:
    by_task: dict[tuple[str, str], list[Observation]] = {}
    for failure in suspect.failures:
        if not failure.is_hang:
            by_task.setdefault((failure.task, failure.combination.policy), []).append(failure)
    if not by_task:
        # A hang proves nothing, so run it again until it times out.
        return BlameDecision(runs=(evidence.rerun(suspect.last),))
    cases = [_Case(evidence, suspect, failures) for failures in by_task.values()]
    for case in cases:
        if blame := case.blame_submission():
            return BlameDecision(blame)
    # Follow the latest failure: a repeat may have been stopped by an earlier task.
    latest = max(cases, key=lambda case: case.last.ended)
    return latest.blame_target() or latest.next_step()


class _Case:
    """One suspect, and one task that it has failed by itself under one policy."""

    def __init__(self, evidence: Evidence, suspect: Suspect, solo: list[Observation]) -> None:
        self.evidence, self.results, self.facts = evidence, evidence.results, evidence.facts
        self.suspect, self.number = suspect, suspect.entry.number
        self.solo = solo
        """Its failures with no other submission in the run."""
        self.last = solo[-1]
        self.task, self.host = self.last.task, self.last.host
        self.policy, self.hosts = self.last.combination.policy, self.results.host_of(self.last)
        self.tally = evidence.tallies[self.number, self.task, self.policy]
        self.failures = [f for f in self.tally.failures if f.host == self.host]
        """All that count against it on this host, including those of batches."""
        self.passes = sum(result.host == self.host for result in self.tally.passes)
        self.has_control = self.results.has_control(suspect.entry, self.task)
        self.tip_streaks = evidence.health.on_host(self.host) if self.has_control else []
        first = next(failure for failure in solo if failure.limit == self.last.limit)
        self.work = self.results.to_redo(first)
        if self.has_control:
            self.work = evidence.health.without_red(self.work, self.last)

    def blame_submission(self) -> Blame | None:
        repeats = [f for f in self.solo if f in self.failures and self.results.is_undisturbed(f)]
        if not self.has_control:
            is_sure = repeats and self._beyond_chance(len(self.failures), self.tally.tries)
            return self._verdict("submission", repeats[-1], None) if is_sure else None
        for repeat in reversed(repeats):
            others = [failure for failure in self.failures if failure is not repeat]
            between = [p for p in self._passes_since(others) if self._began_before(p, repeat)]
            if between and self._settles(between[0], others, runs_to_come=0):  # rules 1 and 2
                for control in self._controls(self.failures):
                    if self._match(control, repeat):  # rule 3
                        return self._verdict("submission", repeat, control)
        return None

    def blame_target(self) -> BlameDecision | None:
        """The decision if the tip fails too, so that no control can pass; otherwise None."""
        streak = next(filter(self._blocks_control, self.tip_streaks), None)
        if streak is None:
            return None
        on_tip = streak.last
        if not streak.is_certain and self.host not in self.facts.hosts:
            return None
        # A failure from before it was submitted may be an outage that is over, so check again.
        if not streak.is_certain or on_tip.ended < self.suspect.entry.submitted:
            control = red_target.control_for(self.evidence, on_tip)
            return BlameDecision(runs=(control,), tip_failed=True)
        if not self._fails_too(streak):
            return BlameDecision(runs=(self._repeat(self.work),), tip_failed=True)
        if red_target.fix_trials(self.evidence).may_fix:
            return BlameDecision()  # wait for the trials
        if on_tip.task == SETUP or on_tip.report.exit_code in _CANNOT_START:
            return BlameDecision(self._verdict("setup", self.last, on_tip))
        return BlameDecision(self._verdict("target", self.last, on_tip))

    def next_step(self) -> BlameDecision:
        """The next repeat or control, or the verdict that the task is too flaky to tell."""
        tries, count = self.tally.tries, len(self.failures)
        if is_out_of_tries(count, self.passes, tries) and not self._beyond_chance(count, tries):
            return BlameDecision(self._verdict("flaky", self.last, None))
        if not self.has_control or self.host not in self.facts.hosts:
            return BlameDecision(runs=(self._repeat(self.work),))
        failures = self.failures or self.solo
        latest = self._passes_since(failures)[:1]
        # If one more failure would decide, rule 2 needs a recent pass before that repeat.
        is_last = self._beyond_chance(count + 1, tries + 1)
        may_repeat = not is_last or any(self._settles(p, self.failures, 1) for p in latest)
        if may_repeat and (usable := list(filter(self._is_reusable, self._controls(failures)))):
            # A suspect that is slow to merge never catches up with the newest tip. Use the oldest.
            is_merged = self.evidence.can_build((self.number,))
            return BlameDecision(runs=(self._repeat_of(usable[0 if is_merged else -1]),))
        control = self._control(self.work if self.policy == "old" else (self.task,))
        repeat = self._repeat(self.work)
        may_overlap = self.last.report.timed_out or self.results.sharing(self.task, self.host).safe
        # With enough failures already, only a repeat that starts after the control adds anything.
        has_enough = self._beyond_chance(count, tries)
        together = may_overlap and not (control.alone or repeat.alone or has_enough)
        return BlameDecision(runs=(control, repeat) if together else (control,))

    def _passes_since(self, failures: list[Observation]) -> list[Observation]:
        """Passes without the suspect that began after one of `failures` ended, newest first."""
        return [
            result
            for result in reversed(self.results.real_passes(self.task))
            if result.host == self.host
            and any(self._began(result) >= failure.ended for failure in failures)
            and self.number not in result.members
            and self._passed_in_time(result)
        ]

    def _controls(self, failures: list[Observation]) -> list[Observation]:
        """Those passes that were of a bare tip. A landed gate counts, unless it had kept files."""
        return [
            result
            for result in self._passes_since(failures)
            if result.combination.key == ((), "old")
            and result.base in self.suspect.bases
            and (result.run.purpose == "control" or not self.facts.keeps_files)
        ]

    def _match(self, control: Observation, repeat: Observation) -> bool:
        """Whether the two runs differ in nothing but the suspect."""
        same_work = self.policy == "new" or {*self._work_of(control)} == {*self._work_of(repeat)}
        return same_work and control.base == repeat.base

    def _settles(self, passed: Observation, failures: list[Observation], runs_to_come: int) -> bool:
        """Whether the failures before `passed`, plus one after it, are too many for chance.
        Only one counts after it, because a single outage could explain them all."""
        count = sum(failure.report.started < passed.ended for failure in failures)
        return self._beyond_chance(count + 1, self.tally.tries + runs_to_come)

    def _beyond_chance(self, failures: int, tries: int) -> bool:
        return self.results.beyond_chance(self.task, failures, self.passes, tries, self.number)

    def _began(self, result: Observation) -> float:
        return result.run.started if self.last.limit == "run" else result.report.started

    def _began_before(self, passed: Observation, repeat: Observation) -> bool:
        return self._began(passed) - _SIDE_BY_SIDE * passed.report.secs <= self._began(repeat)

    def _passed_in_time(self, control: Observation) -> bool:
        """If the whole run timed out, the control must pass all of its tasks."""
        return self.last.limit != "run" or all(
            any(result.run.id == control.run.id for result in self.results.real_passes(task))
            for task in control.run.tasks or ()
        )

    def _work_of(self, result: Observation) -> tuple[str, ...]:
        whole = self.last.limit == "run" and self.task != SETUP
        return result.run.tasks or () if whole else self.results.work(result)

    def _blocks_control(self, streak: Streak) -> bool:
        """Whether this failure of the tip keeps a control from passing."""
        on_tip = streak.last
        if on_tip.task in (SETUP, *self.results.with_needs([self.task])):
            return True
        if on_tip.limit == self.last.limit == "run":
            return True
        # A task runner runs a task's needs without listing them, so an unasked task is a need.
        asked = on_tip.run.tasks or ()
        return self.task in asked and on_tip.task not in asked

    def _is_reusable(self, control: Observation) -> bool:
        """Whether repeating this control's tasks is valid, and cheaper than a new control."""
        if self.evidence.health.predates_a_fix(control) or self._stops_short(control):
            return False
        on_tip, own = set(self._work_of(control)), set(self.work)
        if self.policy == "new" or on_tip == own:
            return True
        is_cheaper = self._length(on_tip - own) <= self._length(own)
        return self.facts.tasks_declared and on_tip > own and is_cheaper

    def _length(self, tasks: set[str]) -> float:
        return sum(self.results.task(task).length or 0 for task in tasks)

    def _stops_short(self, control: Observation) -> bool:
        """Whether the suspect fails another task on that former tip, before reaching this one."""
        there = control.combination._replace(members=(self.number,))
        return there.base != self.facts.tip and any(
            result.combination == there and not result.passed and result.task != self.task
            for result in self.results.all
        )

    def _fails_too(self, streak: Streak) -> bool:
        """Whether the suspect has failed often enough to show that it does not fix the tip."""
        sure = [failure for failure in streak.failures if self.results.is_undisturbed(failure)]
        count = sum(
            self.results.is_undisturbed(own) or any(look_alike(own, on_tip) for on_tip in sure)
            for own in self.solo
        )
        if not self.results.flake_record(self.task).flakes:
            return count > self.results.task(self.task).flaky
        # The tip's failures count as one against it, so this takes one fewer than a blame.
        return count >= MAX_IN_A_ROW or self.results.beyond_chance(self.task, count + 1)

    def _repeat_of(self, control: Observation) -> Start:
        repeat = self._repeat(self._work_of(control) if self.policy == "old" else self.work)
        base = control.base
        return repeat if base == self.facts.tip else repeat._replace(former_tip=base)

    def _repeat(self, tasks: tuple[str, ...]) -> Start:
        alone = any(map(self.results.must_run_alone, self.solo))
        return Start((self.number,), tasks, "repeat", self.policy, alone, self.hosts)

    def _control(self, tasks: tuple[str, ...]) -> Start:
        failed = (s.last for s in self.tip_streaks if s.task in (SETUP, self.task, *tasks))
        alone = any(map(self.results.must_run_alone, failed))
        return Start((), tasks, "control", "old", alone, self.hosts)

    def _verdict(self, cause: Cause, failure: Observation, control: Observation | None) -> Blame:
        failures = max(len(self.tally.failures), len(self.solo))
        tries = failures + len(self.tally.passes)
        return Blame(self.number, cause, failure, control, failures, tries)
