"""Settles a suspect: is it at fault, is the target, or which runs would tell?

A blame takes all of this, on one host:

- It has failed too often for chance, and some run without it has passed between two of those
  failures. No single outage can give that pattern.
- It has failed by itself on a tip that has passed the very same work since the first failure.
  So the tip has not gone bad, whatever fix may be queued.
"""

from typing import Literal, NamedTuple

from sluice.decide.model import SETUP, Blame, Observation, Start
from sluice.decide.verdicts import red_target, sharing
from sluice.decide.verdicts.chance import MOST_IN_A_ROW, is_out_of_tries
from sluice.decide.verdicts.evidence import Evidence, Suspect
from sluice.decide.verdicts.health import Streak
from sluice.decide.verdicts.results import look_alike

_CANNOT_START = (126, 127)  # the shell's "not executable" and "not found"
_SIDE_BY_SIDE = 0.1
"""The share of its length by which a control may start later than the repeat beside it."""


class BlameDecision(NamedTuple):
    blame: Blame | None = None
    runs: tuple[Start, ...] = ()
    """Those that stand between the suspect and a verdict."""
    doubts_tip: bool = False
    """The tip has failed too, so the whole queue waits on these runs."""


def investigate(evidence: Evidence, suspect: Suspect) -> BlameDecision:
    by_task: dict[tuple[str, str], list[Observation]] = {}
    for failure in suspect.failures:
        if not failure.is_hang:
            by_task.setdefault((failure.task, failure.combination.policy), []).append(failure)
    if not by_task:
        hang = suspect.failures[-1]
        members, policy = hang.combination[1:]
        return BlameDecision(runs=(Start(members, evidence.results.work(hang), "repeat", policy),))
    cases = [_Case(evidence, suspect, failures) for failures in by_task.values()]
    for case in cases:
        if blame := case.against_submission():
            return BlameDecision(blame)
    # Follow the latest failure: a repeat may have been stopped by an earlier task.
    latest = max(cases, key=lambda case: case.last.ended)
    return latest.against_target() or latest.next_step()


class _Case:
    """One suspect, and one task that it has failed by itself under one policy."""

    def __init__(self, evidence: Evidence, suspect: Suspect, standing: list[Observation]) -> None:
        self.evidence, self.results, self.facts = evidence, evidence.results, evidence.facts
        self.suspect, self.standing, self.last = suspect, standing, standing[-1]
        self.name, self.policy = self.last.task, self.last.combination.policy
        self.host = self.last.run.host
        self.tally = evidence.tally(suspect.entry.number, self.last)
        self.failures = [f for f in self.tally.failures if f.run.host == self.host]
        self.passes = sum(result.run.host == self.host for result in self.tally.passes)
        self.has_control = self.results.has_control(suspect.entry, self.name)
        self.streaks = evidence.health.on_host(self.host) if self.has_control else []
        first = next(failure for failure in standing if failure.limit == self.last.limit)
        self.work = self.results.to_redo(first)
        if self.has_control:
            self.work = evidence.health.without_red(self.work, self.last)

    def against_submission(self) -> Blame | None:
        repeats = [f for f in self.standing if f in self.failures and self.results.is_fair(f)]
        if not self.has_control:
            is_sure = repeats and self._beyond_chance(len(self.failures), self.tally.tries)
            return self._verdict("submission", repeats[-1], None) if is_sure else None
        for repeat in reversed(repeats):
            others = [failure for failure in self.failures if failure is not repeat]
            between = [
                result
                for result in self._passes_since(others)
                if self._began(result) - _SIDE_BY_SIDE * result.report.secs <= self._began(repeat)
            ]
            if between and self._settles(between[0], others, 0):
                for control in self._controls(self.failures):
                    if self._match(control, repeat):
                        return self._verdict("submission", repeat, control)
        return None

    def against_target(self) -> BlameDecision | None:
        """What follows if the tip's latest word keeps a control from passing."""
        streak = next(filter(self._blocks, self.streaks), None)
        if streak is None:
            return None
        theirs = streak.last
        if not streak.is_certain and self.host not in self.facts.hosts:
            return None
        # An outage may be over by now, so a submission is not told of one from before it came.
        if not streak.is_certain or theirs.ended < self.suspect.entry.submitted:
            return BlameDecision(
                runs=(red_target.control_for(self.evidence, theirs),), doubts_tip=True
            )
        if not self._fails_too(streak):
            return BlameDecision(runs=(self._repeat(self.work),), doubts_tip=True)
        if red_target.trials(self.evidence).may_mend:
            return BlameDecision()
        cannot_start = theirs.task == SETUP or theirs.report.exit_code in _CANNOT_START
        return BlameDecision(
            self._verdict("setup" if cannot_start else "target", self.last, theirs)
        )

    def next_step(self) -> BlameDecision:
        tries, count = self.tally.tries, len(self.failures)
        if is_out_of_tries(count, self.passes, tries) and not self._beyond_chance(count, tries):
            return BlameDecision(self._verdict("flaky", self.last, None))
        if not self.has_control or self.host not in self.facts.hosts:
            return BlameDecision(runs=(self._repeat(self.work),))
        failures = self.failures or self.standing
        latest = self._passes_since(failures)[:1]
        is_last = self._beyond_chance(count + 1, tries + 1)
        is_enough = not is_last or any(self._settles(result, self.failures, 1) for result in latest)
        if is_enough and (usable := list(filter(self._is_worth_copying, self._controls(failures)))):
            # One that is slow to merge would never catch up with the newest.
            is_merged = self.evidence.can_build((self.suspect.entry.number,))
            return BlameDecision(runs=(self._repeat_of(usable[0 if is_merged else -1]),))
        first = self._control(self.work if self.policy == "old" else (self.name,))
        repeat = self._repeat(self.work)
        task = self.results.task(self.name)
        may_overlap = self.last.report.timed_out or sharing.is_safe(task, self.host)
        # With failures enough already, a repeat that got ahead of its control would add nothing.
        is_spare = self._beyond_chance(count, tries)
        together = may_overlap and not (first.alone or repeat.alone or is_spare)
        return BlameDecision(runs=(first, repeat) if together else (first,))

    def _passes_since(self, failures: list[Observation]) -> list[Observation]:
        """Those without it on this host that began after one of `failures`, newest first."""
        since = min((failure.ended for failure in failures), default=float("inf"))
        return [
            result
            for result in reversed(self.results.real_passes(self.name))
            if result.run.host == self.host
            and self._began(result) >= since
            and self.suspect.entry.number not in result.combination.members
            and self._passed_in_time(result)
        ]

    def _controls(self, failures: list[Observation]) -> list[Observation]:
        """Those of a tip by itself. A landing's own run becomes one, unless it had kept files."""
        return [
            result
            for result in self._passes_since(failures)
            if result.combination[1:] == ((), "old")
            and result.combination.base in self.suspect.bases
            and (result.run.purpose == "control" or not self.facts.keeps)
        ]

    def _match(self, control: Observation, repeat: Observation) -> bool:
        """Whether the submission is all that tells the two apart."""
        same_work = self.policy == "new" or {*self._work_of(control)} == {*self._work_of(repeat)}
        return same_work and control.combination.base == repeat.combination.base

    def _settles(self, passed: Observation, failures: list[Observation], runs_to_come: int) -> bool:
        """Whether `failures` and one more are enough. An outage after the pass might explain any
        number, so of those only the one is counted."""
        count = sum(failure.report.started < passed.ended for failure in failures)
        return self._beyond_chance(count + 1, self.tally.tries + runs_to_come)

    def _beyond_chance(self, failures: int, tries: int) -> bool:
        number = self.suspect.entry.number
        return self.results.beyond_chance(self.name, failures, self.passes, tries, number)

    def _began(self, result: Observation) -> float:
        return result.run.started if self.last.limit == "run" else result.report.started

    def _passed_in_time(self, control: Observation) -> bool:
        """A run's timeout is the answer to all of its tasks, so the control must pass them all."""
        return self.last.limit != "run" or all(
            any(result.run.id == control.run.id for result in self.results.real_passes(task))
            for task in control.run.tasks or ()
        )

    def _work_of(self, result: Observation) -> tuple[str, ...]:
        whole = self.last.limit == "run" and self.name != SETUP
        return result.run.tasks or () if whole else self.results.work(result)

    def _blocks(self, streak: Streak) -> bool:
        theirs = streak.last
        if theirs.task in (SETUP, *self.results.with_needs([self.name])):
            return True
        if theirs.limit == self.last.limit == "run":
            return True
        # A task runner does not tell a task's needs, but it runs them unasked.
        asked = theirs.run.tasks or ()
        return self.name in asked and theirs.task not in asked

    def _is_worth_copying(self, control: Observation) -> bool:
        """Whether a repeat of its work would do, and cost less than a repeat and a new control."""
        if self.evidence.health.predates_a_fix(control) or self._stops_short(control):
            return False
        theirs, ours = set(self._work_of(control)), set(self.work)
        if self.policy == "new" or theirs == ours:
            return True
        more, same = (
            sum(self.results.task(task).length or 0 for task in tasks)
            for tasks in (theirs - ours, ours)
        )
        return self.facts.declared and theirs > ours and more <= same

    def _stops_short(self, control: Observation) -> bool:
        """Whether it fails another task on that former tip, and so would never reach this one."""
        there = control.combination._replace(members=(self.suspect.entry.number,))
        return there.base != self.facts.tip and any(
            result.combination == there and not result.passed and result.task != self.name
            for result in self.results.all
        )

    def _fails_too(self, streak: Streak) -> bool:
        """Whether it is safe to say that the suspect does not mend the tip."""
        sure = [failure for failure in streak.failures if self.results.is_fair(failure)]
        count = sum(
            self.results.is_fair(ours) or any(look_alike(ours, theirs) for theirs in sure)
            for ours in self.standing
        )
        if not self.results.flake_record(self.name).flakes:
            return count > self.results.task(self.name).flaky
        # The tip's own failures are one sign against it, so it needs one fewer than a blame.
        return count >= MOST_IN_A_ROW or self.results.beyond_chance(self.name, count + 1)

    def _repeat_of(self, control: Observation) -> Start:
        repeat = self._repeat(self._work_of(control) if self.policy == "old" else self.work)
        base = control.combination.base
        return repeat if base == self.facts.tip else repeat._replace(former_tip=base)

    def _repeat(self, tasks: tuple[str, ...]) -> Start:
        members = (self.suspect.entry.number,)
        alone = any(map(self.results.calls_for_quiet, self.standing))
        return Start(members, tasks, "repeat", self.policy, alone, self.results.host_of(self.last))

    def _control(self, tasks: tuple[str, ...]) -> Start:
        failed = (s.last for s in self.streaks if s.last.task in (SETUP, self.name, *tasks))
        alone = any(map(self.results.calls_for_quiet, failed))
        return Start((), tasks, "control", "old", alone, self.results.host_of(self.last))

    def _verdict(
        self,
        cause: Literal["submission", "target", "setup", "flaky"],
        failure: Observation,
        control: Observation | None,
    ) -> Blame:
        failures = max(len(self.tally.failures), len(self.standing))
        tries = failures + len(self.tally.passes)
        return Blame(self.suspect.entry.number, cause, failure, control, failures, tries)
