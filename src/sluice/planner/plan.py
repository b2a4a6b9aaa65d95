"""One round's decisions: land, else blame, else share out the slots."""

from collections.abc import Iterable

from sluice.planner.chooser import Claims, choose
from sluice.planner.evidence import Evidence
from sluice.planner.inquiry import Finding, inquire
from sluice.planner.lengths import Lengths
from sluice.planner.model import Action, Cancel, Facts, Going, Land, Members, Start

PATIENCE = 4.0
"""Gate lengths for which a suspect's verdict gives way to those that might land past it."""


def plan(facts: Facts) -> list[Action]:
    evidence = Evidence(facts)
    if members := evidence.landing():
        return [Land(members)]
    finding = inquire(evidence, evidence.suspects[0]) if evidence.suspects else Finding()
    if finding.blame:
        return [finding.blame]
    return _Round(evidence, finding).actions()


class _Round:
    """Shares the slots between the suspects' errands and the rest of the queue."""

    def __init__(self, evidence: Evidence, finding: Finding) -> None:
        self.evidence, self.finding, self.facts = evidence, finding, evidence.facts
        self.lengths = Lengths(self.facts)
        self.errands = list(finding.errands)
        # Those further back get their repeats early. The first one's controls may serve them all.
        for suspect in evidence.suspects[1 : self.facts.slots]:
            errands = inquire(evidence, suspect).errands
            self.errands += [e for e in errands if e.purpose == "repeat" and not e.alone]
        self.kept = [run for run in self.facts.going if self._is_errand(run)]
        self.others = [run for run in self.facts.going if run not in self.kept]
        self.starts: list[Start] = []

    def actions(self) -> list[Action]:
        facts = self.facts
        if any(run.alone for run in self.kept):
            return []
        overdue = self._overdue()
        alone = next((errand for errand in self.errands if errand.alone), None)
        if overdue and alone:
            return self._once_quiet(alone)
        pressing = overdue or self.finding.needs_this_tip
        self._start((e for e in self.errands if pressing or e.purpose != "control"), self.others)
        if overdue and self.finding.needs_this_tip:
            return [*self.starts]

        slots = facts.slots - len(self.kept) - len(self.starts)
        claims = Claims(self._taken(), self._busy([]))
        cancels, starts = choose(self.evidence, self.lengths, self.others, slots, claims)
        staying = [run for run in self.others if run not in cancels]
        if any(run.alone for run in staying):
            return []
        self.starts += starts
        self._start((e for e in self.errands if not self._comes_free(e, staying)), staying)
        if alone and not (self.starts or self.kept or staying) and facts.slots:
            self.starts.append(alone)
        return [*(Cancel(run.run) for run in cancels), *self.starts]

    def _is_errand(self, run: Going) -> bool:
        base, members = run.combination
        if base == self.facts.tip and any(members == errand.members for errand in self.errands):
            return True
        return any(
            base in suspect.bases and members in ((), (suspect.entry.number,))
            for suspect in self.evidence.suspects
        )

    def _overdue(self) -> bool:
        if not self.evidence.suspects:
            return False
        suspect = self.evidence.suspects[0]
        results = self.evidence.results((suspect.entry.number,), suspect.bases)
        since = min(result.ended for result in results if not result.passed)
        return self.facts.now - since > PATIENCE * self.lengths.gate

    def _once_quiet(self, alone: Start) -> list[Action]:
        """Let what could land finish, cancel the rest, and then run `alone`."""
        staying = [run for run in self.others if run.combination.base == self.facts.tip]
        cancels = [Cancel(run.run) for run in self.others if run not in staying]
        quiet = not staying and not self.kept and self.facts.slots > 0
        return [*cancels, alone] if quiet else [*cancels]

    def _start(self, errands: Iterable[Start], others: list[Going]) -> None:
        """Start those of `errands` that are not going yet, while there are free slots."""
        if any(run.alone for run in others):
            return
        for errand in errands:
            if len(self.kept) + len(others) + len(self.starts) >= self.facts.slots:
                return
            if not (
                errand.alone
                or errand.members in self._taken()
                or self._busy(others).intersection(self._tasks(errand))
            ):
                self.starts.append(errand)

    def _taken(self) -> frozenset[Members]:
        kept = (run.combination.members for run in self.kept)
        return frozenset((*kept, *(start.members for start in self.starts)))

    def _comes_free(self, errand: Start, going: list[Going]) -> bool:
        """Whether a run behind the suspect is about to serve as this control."""
        if errand.purpose != "control":
            return False
        failed = self.evidence.suspects[0].failures[-1].ended
        coming = [self._tasks(s) for s in self.starts if s.purpose in ("gate", "probe")]
        coming += [self._tasks_left(run) for run in going if run.task_started >= failed]
        return any(errand.tasks[0] in tasks for tasks in coming)

    def _tasks_left(self, run: Going) -> list[str]:
        unknown = self.evidence.lacking(run.combination.members)
        return self.evidence.with_needs(unknown if run.tasks is None else run.tasks)

    def _tasks(self, start: Start) -> list[str]:
        gate = start.purpose == "gate"
        return self.evidence.with_needs(
            self.evidence.lacking(start.members) if gate else start.tasks
        )

    def _busy(self, others: list[Going]) -> frozenset[str]:
        """The colliding tasks that the errands, the new starts and `others` have yet to finish."""
        names = [name for start in self.starts for name in self._tasks(start)]
        for run in (*self.kept, *others):
            names += self._tasks_left(run)
        return frozenset(n for n in names if self.evidence.task(n).sharing == "collides")
