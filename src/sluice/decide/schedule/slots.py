"""Shares a queue's slots between the runs that verdicts need and those that could land."""

from collections.abc import Iterable
from itertools import takewhile

from sluice.decide.model import SETUP, ActiveRun, Cancel, Members, PolicyVersion, Start
from sluice.decide.schedule.chooser import Reserved, choose
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.verdicts import red_target, sharing
from sluice.decide.verdicts.blame import BlameDecision, investigate
from sluice.decide.verdicts.evidence import Evidence

PATIENCE = 4.0
"""Gate lengths for which a suspect's verdict gives way to those that might land past it."""
SPARE_SLOTS = 3
"""With this many slots, a verdict's runs need not wait for those behind the suspect."""

_Key = tuple[Members, PolicyVersion]


def share_slots(evidence: Evidence, finding: BlameDecision) -> list[Cancel | Start]:
    """`finding` is what the first suspect's verdict needs."""
    slots = _Slots(evidence, finding)
    slots.fill()
    return [*slots.cancels, *(_completed(evidence, start) for start in slots.starts)]


def _completed(evidence: Evidence, start: Start) -> Start:
    if start.hosts is None and (sick := evidence.health.sick_hosts):
        start = start._replace(hosts=evidence.facts.hosts - sick)
    if start.purpose == "gate":
        start = start._replace(passed=evidence.passed(start.members, start.policy))
    owed = evidence.owed(start.members, start.policy)
    return start._replace(fresh=start.purpose in ("repeat", "control") or bool(owed))


class _Slots:
    def __init__(self, evidence: Evidence, finding: BlameDecision) -> None:
        self.evidence, self.finding, self.facts = evidence, finding, evidence.facts
        self.lengths = Lengths(self.facts)
        self.colliding = frozenset(
            name
            for name, task in self.facts.tasks.items()
            if sharing.collides(task, self.facts.now)
        )
        self.cancels: list[Cancel] = []
        self.starts: list[Start] = []
        self.going = list(self.facts.going)
        self.confirming = [*finding.runs, *self._early_runs()]
        doubt = red_target.doubt(evidence)
        is_cheap = self.facts.slots >= SPARE_SLOTS
        self.doubt = doubt if doubt and (doubt.is_strong or is_cheap) else None
        if self.doubt and not any(run.purpose == "control" for run in finding.runs):
            self.confirming.insert(0, self.doubt.control)
        behind = self.facts.queue[len(evidence.suspects) :]
        self.batched = [e.number for e in takewhile(lambda e: not e.brings_policy, behind)]
        self.required: list[Start] = []
        """Gates that are run as they are, with nothing to choose."""
        if evidence.health.red:
            self.required, self.batched = red_target.trials(evidence).runs, []
        elif behind and not self.batched and evidence.can_build((behind[0].number,)):
            self.required = self._gates_of_both_policies(behind[0].number)

    def fill(self) -> None:
        self._cancel_what_is_over()
        if any(active.run.alone for active in self._holding_slots()):
            return
        if any(self._is_ending(a) and self._serves_a_suspect(a) for a in self.going):
            self.confirming = []  # it is about to wake the driver, and would count as an overlap
        overdue = self.finding.doubts_tip or self.doubt is not None or self._is_overdue()
        begun = self._taken([active for active in self.going if self._is_needed(active)])
        alone = next((run for run in self.confirming if run.alone and _key(run) not in begun), None)
        if overdue and alone:
            self._once_quiet(alone)
            return
        if overdue or self.facts.slots >= SPARE_SLOTS:
            self._start(run for run in self.confirming if overdue or not self._can_wait(run))
        self._start(self.required)
        is_hung = any(active.run.hang for active in self.going)
        if self.doubt and self.doubt.is_strong and not is_hung:
            return
        self._choose()
        self._start(run for run in self.confirming if not self._comes_free(run))
        if alone and not (self.starts or self._holding_slots()):
            self._once_quiet(alone)

    def _gates_of_both_policies(self, number: int) -> list[Start]:
        """They go side by side, unless one has failed before: they may be what collides."""
        gates = self.evidence.gates((number,))
        if not any(key[0] == number for key in self.evidence.tallies):
            return gates
        going = {active.combination[1:] for active in self.going if self._is_on_tip(active)}
        return [gate for gate in gates if _key(gate) in going] or gates[:1]

    def _early_runs(self) -> list[Start]:
        """Those of later suspects. One that only flaked can land before its turn comes."""
        runs: list[Start] = []
        for suspect in self.evidence.suspects[1 : 1 + self.facts.slots]:
            last = suspect.failures[-1]
            if last.limit or self.evidence.health.standing:
                continue
            wanted = investigate(self.evidence, suspect).runs
            if last.run.purpose != "repeat" and not any(run.purpose == "repeat" for run in wanted):
                members, policy = last.combination[1:]
                wanted = (Start(members, self.evidence.results.work(last), "repeat", policy),)
            runs += [
                run._replace(alone=False) for run in wanted if self._is_early(run, last.run.purpose)
            ]
        return runs

    def _is_early(self, run: Start, last_purpose: str) -> bool:
        return not run.alone or (run.purpose == "repeat" and last_purpose != "repeat")

    def _cancel_what_is_over(self) -> None:
        failed = [failure for suspect in self.evidence.suspects for failure in suspect.failures]
        asked = {task for run in self.confirming if not run.members for task in run.tasks}
        asked |= {failure.task for failure in failed}
        whole = any(failure.limit == "run" for failure in failed)
        for active in [active for active in self.going if active.run.purpose == "control"]:
            if active.is_set_up and active.left and not whole and asked.isdisjoint(active.left):
                self._cancel(active, "it has given its answer")
        hung = [active for active in self.going if active.run.hang]
        hung.sort(key=lambda active: (self._rank(active), active.run.id))
        for count, active in enumerate(hung):
            could_land = self._is_on_tip(active) and self._could_land(active.combination.members)
            if not (could_land or self._is_needed(active)):
                self._cancel(active, "it is hung, and could not land")
            elif count >= max(self.facts.slots, 2):
                self._cancel(active, "too many runs are hung")
            elif self.batched and active.run.purpose in ("gate", "probe") and self._holds(active):
                self._cancel(active, "it is hung, and others need its turn at a colliding task")

    def _rank(self, active: ActiveRun) -> tuple[bool, int]:
        """The tip's runs first, then the suspects' in their order."""
        members = active.combination.members
        place = self.evidence.places.get(members[-1], len(self.facts.queue)) if members else -1
        return not self._serves_a_suspect(active), place

    def _serves_a_suspect(self, active: ActiveRun) -> bool:
        base, members, _ = active.combination
        return any(
            base in suspect.bases and members in ((), (suspect.entry.number,))
            for suspect in self.evidence.suspects
        )

    def _could_land(self, members: Members) -> bool:
        behind = tuple(self.evidence.places)[len(self.evidence.suspects) :]
        return bool(members) and members == behind[: len(members)]

    def _is_needed(self, active: ActiveRun) -> bool:
        base, members, policy = active.combination
        required = any((members, policy) == _key(start) for start in self.required)
        required |= self.doubt is not None and not members
        if self.evidence.health.red and members:  # it may hold a fix, with all that is ahead
            required |= members == tuple(self.evidence.places)[: len(members)]
        return (required and base == self.facts.tip) or self._serves_a_suspect(active)

    def _is_overdue(self) -> bool:
        if not self.evidence.suspects:
            return False
        valid, members = self.evidence.valid, (self.evidence.suspects[0].entry.number,)
        first = next(r for r in valid if not r.passed and r.combination.members == members)
        # It became a suspect no sooner than all that was under it had passed.
        under = first.combination._replace(members=())
        landed = [r.ended for r in valid if r.combination == under and r.run.purpose == "gate"]
        return self.facts.now - max([first.ended, *landed]) > PATIENCE * self.lengths.gate

    def _once_quiet(self, alone: Start) -> None:
        """Let what could land finish, cancel the rest, and then run `alone`."""
        for active in list(self.going):
            if active.run.hang:
                self._cancel(active, "it is hung, and another run needs the host to itself")
            elif active.combination.base != self.facts.tip and not self._is_needed(active):
                self._cancel(active, "it could not land, and another run needs the host to itself")
        if not self.going and self.facts.slots:
            self.starts.append(alone)

    def _choose(self) -> None:
        free = [a for a in self._holding_slots() if not self._is_needed(a)]
        for active in [active for active in free if active.combination.policy == "new"]:
            free.remove(active)
            self._cancel(active, "it can no longer land")
        fixed = [active for active in self.going if active not in free]
        slots = self.facts.slots - len(self.starts) - len(self._holding_slots()) + len(free)
        members = frozenset(members for members, _ in self._taken(fixed))
        reserved = Reserved(members, self._busy(fixed))
        dropped, starts = choose(
            self.evidence, self.lengths, self.batched, self.colliding, free, slots, reserved
        )
        for active in dropped:
            self._cancel(active, self._why_dropped(active))
        self.starts += starts
        if dropped:
            self._start(self.required)

    def _why_dropped(self, active: ActiveRun) -> str:
        base, members, _ = active.combination
        if self._is_ending(active):
            return "it has its result"
        if base != self.facts.tip:
            return "the target has moved on"
        if not members:
            return "no verdict waits for it"
        if gone := [number for number in members if number not in self.batched]:
            return f"#{gone[0]} cannot land with it"
        return "its slot is worth more to other runs"

    def _start(self, wanted: Iterable[Start]) -> None:
        """Start those that are not going yet, while there are free slots."""
        for start in wanted:
            if len(self._holding_slots()) + len(self.starts) >= self.facts.slots:
                return
            relevant = [a for a in self.going if self._is_needed(a) or self._is_on_tip(a)]
            if not (
                start.alone
                or _key(start) in self._taken(relevant)
                or self._busy(self.going).intersection(self._tasks(start))
            ):
                self.starts.append(start)

    def _is_ending(self, active: ActiveRun) -> bool:
        failed = (result.run.id for result in self.facts.results if not result.passed)
        return active.left == () or active.run.id in failed

    def _is_on_tip(self, active: ActiveRun) -> bool:
        return active.combination.base == self.facts.tip

    def _can_wait(self, run: Start) -> bool:
        """A control with no repeat beside it may be had from the next landing."""
        return run.purpose == "control" and all(o.purpose == "control" for o in self.confirming)

    def _comes_free(self, run: Start) -> bool:
        """Whether a gate is about to pass as the tip, and so serve as this control."""
        can_wait = self._can_wait(run) and self.doubt is None and not self.facts.keeps
        if not (can_wait and self.facts.declared and self.facts.hosts == run.hosts):
            return False
        failure = self.evidence.suspects[0].failures[-1]
        coming = [(start.members, self._tasks(start)) for start in self.starts]
        coming += [
            (active.combination.members, self._tasks_left(active))
            for active in self._holding_slots()
            if active.progressed >= failure.ended and self._is_on_tip(active)
        ]
        return any(
            self._could_land(members)
            and set(tasks).issuperset((failure.task, *self.evidence.lacking(members)))
            for members, tasks in coming
        )

    def _cancel(self, active: ActiveRun, reason: str) -> None:
        self.going.remove(active)
        self.cancels.append(Cancel(active.run.id, reason))

    def _holding_slots(self) -> list[ActiveRun]:
        return [active for active in self.going if not active.run.hang]

    def _taken(self, going: list[ActiveRun]) -> set[_Key]:
        return {*(active.combination[1:] for active in going), *map(_key, self.starts)}

    def _tasks(self, start: Start) -> list[str]:
        return [SETUP, *self.evidence.results.with_needs(start.tasks)]

    def _tasks_left(self, active: ActiveRun) -> list[str]:
        left = active.left
        if left is None:
            left = self.evidence.lacking(*active.combination[1:])
        return [*[SETUP] * (not active.is_set_up), *left]

    def _holds(self, active: ActiveRun) -> frozenset[str]:
        return self.colliding.intersection(self._tasks_left(active))

    def _busy(self, going: list[ActiveRun]) -> frozenset[str]:
        """The colliding tasks that these runs and the new starts have yet to finish."""
        if not self.colliding:
            return self.colliding
        starting = (task for start in self.starts for task in self._tasks(start))
        return self.colliding.intersection(starting).union(*map(self._holds, going))


def _key(start: Start) -> _Key:
    return start.members, start.policy
