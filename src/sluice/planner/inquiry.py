"""Settles a suspect: is it at fault, is the target, or which runs would tell?"""

from typing import NamedTuple

from sluice.planner.evidence import Evidence, Proof, Suspect, proof
from sluice.planner.model import Blame, Members, Result, Start

SHELF_LIFE = 120.0
"""Seconds for which a tip's pass vouches for it. A tip can go bad by itself, as when a certificate
expires, and the fix that someone then submits would pass as the control of all those ahead."""


class Finding(NamedTuple):
    blame: Blame | None = None
    errands: tuple[Start, ...] = ()
    """The runs that stand between the suspect and a verdict."""
    needs_this_tip: bool = False
    """The tip has not been shown sound, so a landing now would make the inquiry start again."""


def inquire(evidence: Evidence, suspect: Suspect) -> Finding:
    cases = [
        _Case(evidence, suspect, task) for task in dict.fromkeys(f.task for f in suspect.failures)
    ]
    for case in cases:
        if blame := case.against_submission():
            return Finding(blame)
    # Follow the latest failure: a repeat may have been stopped by a task that it needs.
    latest = max(cases, key=lambda case: case.failures[-1].ended)
    return latest.against_target() or latest.open_questions()


class _Case:
    """One suspect and one task that it has failed."""

    def __init__(self, evidence: Evidence, suspect: Suspect, name: str) -> None:
        self.evidence, self.suspect, self.name = evidence, suspect, name
        self.tip = evidence.facts.tip
        self.members = (suspect.entry.number,)
        self.failures = [failure for failure in suspect.failures if failure.task == name]
        self.task = evidence.task(name)
        if any(r.passed and r.task == name for r in evidence.results(self.members, suspect.bases)):
            self.task = self.task._replace(flaky=True)
        bare = [r for r in evidence.facts.results if r.task == name and not r.combination.members]
        healthy_since = _healthy_since(bare)
        passed = suspect.bases.intersection(r.combination.base for r in bare if r.passed)
        sound = passed if healthy_since is not None else frozenset()
        here = [failure for failure in self.failures if failure.combination.base == self.tip]
        self.tip_is_sound = self.tip in sound and all(_vouched(bare, f) for f in here[-1:])
        self.telling = [
            failure
            for failure in self.failures
            if failure.combination.base in sound
            and failure.started >= (healthy_since or 0.0)
            and _vouched(bare, failure)
        ]
        """Its failures on tips that had no trouble with the task themselves."""
        self.proof = proof(self.telling, self.task)

    def against_submission(self) -> Blame | None:
        if self.proof and (control := self._control(self.proof)):
            return Blame(self.suspect.entry.number, "submission", self.proof.failure, control)
        return None

    def against_target(self) -> Finding | None:
        """What follows if the tip has failed by itself since the suspect came."""
        failures = self._tip_failures()
        if not failures:
            return None
        name = failures[0].task
        theirs = proof(failures, self.evidence.task(name))
        ours = proof([f for f in self.failures if f.combination.base == self.tip], self.task)
        errands = [] if theirs else [self._errand((), name, again=True)]
        if not ours:
            errands.append(self._errand(self.members, self.name, again=True))
        if ours and theirs:
            errands = self._chances_of_a_fix(max(ours.repeat.ended, theirs.repeat.ended))
            if not errands:
                number = self.suspect.entry.number
                return Finding(Blame(number, "target", ours.failure, theirs.failure))
        return Finding(errands=tuple(errands), needs_this_tip=True)

    def open_questions(self) -> Finding:
        control = self._errand((), self.name, again=False)
        if self.proof:
            return Finding(errands=(control,))
        repeat = self._errand(self.members, self.name, again=bool(self.telling))
        if not self.tip_is_sound:
            failed_here = self.failures[-1].combination.base == self.tip
            errands = (control,) if failed_here else (control, repeat)
            return Finding(errands=errands, needs_this_tip=True)
        side_by_side = self.telling and not repeat.alone and not self.task.flaky
        return Finding(errands=(repeat, control) if side_by_side else (repeat,))

    def _control(self, found: Proof) -> Result | None:
        """A pass without the suspect, begun after the failure and no older than its repeat."""
        for result in reversed(self.evidence.facts.results):
            if (
                result.passed
                and result.task == self.name
                and result.started >= found.failure.ended
                and result.ended > found.repeat.started
                and result.combination.base in self.suspect.bases
                and self.suspect.entry.number not in result.combination.members
            ):
                return result
        return None

    def _tip_failures(self) -> list[Result]:
        """The tip's recent failures of this task, or of whichever has stopped its control."""
        submitted, failed = self.suspect.entry.submitted, self.failures[0].ended
        recent = [f for f in self.evidence.failures(()) if f.started >= submitted]
        own = [failure for failure in recent if failure.task == self.name]
        if not recent or proof(own, self.task):
            return own
        latest = recent[-1]
        got_through = any(
            result.task == self.name and result.ended > latest.ended
            for result in self.evidence.results(())
        )
        if got_through or latest.started < failed:
            return own
        return [failure for failure in recent if failure.task == latest.task]

    def _chances_of_a_fix(self, until: float) -> list[Start]:
        """The untried gates by which something behind the suspect might mend the tip.

        Only what had arrived by `until` is tried, or a steady stream would put off the verdict.
        """
        evidence, batch = self.evidence, self.evidence.facts.batch
        queue = evidence.facts.queue
        last = max((n for n, entry in enumerate(queue) if entry.submitted <= until), default=0)
        numbers = tuple(entry.number for entry in queue[: last + 1])
        trials = [numbers[:batch]]
        stacked = False
        for place, number in enumerate(numbers):
            # Nothing lands past a stacked submission, so from there on a fix needs all ahead.
            stacked = stacked or number in evidence.parents
            if stacked and place >= batch:
                break
            trials.append(numbers[: place + 1] if stacked else (number,))
        failed = {(suspect.entry.number,) for suspect in evidence.suspects}
        return [
            Start(members, (self.name,), "gate")
            for members in dict.fromkeys(trials)
            if members not in failed
            and evidence.can_build(members)
            and not evidence.failures(members)
            and not evidence.has_passed(members)
        ]

    def _errand(self, members: Members, name: str, *, again: bool) -> Start:
        alone = again and self.evidence.task(name).sharing != "safe"
        return Start(members, (name,), "repeat" if members else "control", alone)


def _vouched(bare: list[Result], failure: Result) -> bool:
    """Whether the tip under a failure passed the task shortly before it, or since."""
    base, since = failure.combination.base, failure.started - SHELF_LIFE
    return any(r.passed and r.combination.base == base and r.ended >= since for r in bare)


def _healthy_since(bare: list[Result]) -> float | None:
    """When the tip got over its last failure of a task: 0 if it had none, None if it has not.

    Whatever failed before then may have failed for the same reason, such as a stopped database.
    """
    since: float | None = 0.0
    for result in bare:
        if not result.passed:
            since = None
        elif since is None and result.started:
            since = result.ended
    return since
