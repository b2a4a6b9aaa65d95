"""Shares a queue's slots between the runs that verdicts need and those that could land."""

from collections.abc import Iterable
from itertools import takewhile

from sluice.decide.model import SETUP, ActiveRun, Cancel, Members, PolicyVersion, Start
from sluice.decide.schedule.chooser import Reserved, choose
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.verdicts import red_target, sharing
from sluice.decide.verdicts.blame import BlameDecision, investigate
from sluice.decide.verdicts.evidence import Evidence

MAX_VERDICT_DELAY = 4.0
"""Gate lengths for which a suspect's runs yield to those that might land past it."""
SPARE_SLOTS = 3
"""With this many slots, a verdict's runs need not wait for those behind the suspect."""

_Key = tuple[Members, PolicyVersion]


def share_slots(evidence: Evidence, decision: BlameDecision) -> list[Cancel | Start]:
    """`decision` holds the runs that the first suspect's verdict needs."""
    slots = _SlotPlan(evidence, decision)
    slots.fill()
    return [*slots.cancels, *(_completed(evidence, start) for start in slots.starts)]


def _completed(evidence: Evidence, start: Start) -> Start:
    if start.hosts is None and (sick := evidence.health.sick_hosts):
        start = start._replace(hosts=evidence.facts.hosts - sick)
    if start.purpose == "gate":
        start = start._replace(passed=evidence.passed(start.members, start.policy))
    unproven = evidence.unproven(start.members, start.policy)
    return start._replace(fresh=start.purpose in ("repeat", "control") or bool(unproven))


class _SlotPlan:
    def __init__(self, evidence: Evidence, decision: BlameDecision) -> None:
        self.evidence, self.decision, self.facts = evidence, decision, evidence.facts
        self.lengths = Lengths(self.facts)
        tasks, now = self.facts.tasks, self.facts.now
        self.colliding = frozenset(name for name in tasks if sharing.collides(tasks[name], now))
        self.cancels: list[Cancel] = []
        self.starts: list[Start] = []
        self.going = list(self.facts.going)
        self.confirming = [*decision.runs, *self._early_runs()]
        """The repeats and controls that verdicts wait for."""
        check = red_target.tip_check(evidence)
        is_cheap = self.facts.slots >= SPARE_SLOTS
        self.tip_check = check if check and (check.is_urgent or is_cheap) else None
        if self.tip_check and not any(run.purpose == "control" for run in decision.runs):
            self.confirming.insert(0, self.tip_check.control)
        behind = evidence.behind_suspects
        self.batchable = [e.number for e in takewhile(lambda e: not e.brings_policy, behind)]
        self.required: list[Start] = []
        """Gates that must run, whatever their score."""
        if evidence.health.red:
            self.required, self.batchable = red_target.fix_trials(evidence).runs, []
        elif behind and not self.batchable and evidence.can_build((behind[0].number,)):
            self.required = self._gates_of_both_policies(behind[0].number)

    def fill(self) -> None:
        self._cancel_needless()
        if any(active.run.alone for active in self._holding_slots()):
            return
        if any(self._is_ending(a) and self._serves_a_suspect(a) for a in self.going):
            self.confirming = []  # wait for it to end, or the next run would overlap it
        overdue = self.decision.tip_failed or self.tip_check is not None or self._is_overdue()
        begun = self._taken([active for active in self.going if self._is_needed(active)])
        alone = next((run for run in self.confirming if run.alone and _key(run) not in begun), None)
        if overdue and alone:
            self._start_alone(alone)
            return
        if overdue or self.facts.slots >= SPARE_SLOTS:
            self._start(run for run in self.confirming if overdue or not self._can_wait(run))
        self._start(self.required)
        is_hung = any(active.run.hang for active in self.going)
        if self.tip_check and self.tip_check.is_urgent and not is_hung:
            return
        self._choose()
        self._start(run for run in self.confirming if not self._gate_serves_as(run))
        if alone and not (self.starts or self._holding_slots()):
            self._start_alone(alone)

    def _gates_of_both_policies(self, number: int) -> list[Start]:
        """They run side by side, unless one has failed before: they may collide."""
        gates = self.evidence.gates((number,))
        if not any(key[0] == number for key in self.evidence.tallies):
            return gates
        going = {active.combination.key for active in self.going if self._is_on_tip(active)}
        return [gate for gate in gates if _key(gate) in going] or gates[:1]

    def _early_runs(self) -> list[Start]:
        """Confirming runs for later suspects, so that one that only flaked can land sooner."""
        runs: list[Start] = []
        for suspect in self.evidence.suspects[1 : 1 + self.facts.slots]:
            last = suspect.last
            if last.limit or self.evidence.health.open_streaks:
                continue
            wanted = investigate(self.evidence, suspect).runs
            if last.run.purpose != "repeat" and not any(run.purpose == "repeat" for run in wanted):
                wanted = (self.evidence.rerun(last),)
            for run in wanted:
                is_first_repeat = run.purpose == "repeat" and last.run.purpose != "repeat"
                if is_first_repeat or not run.alone:
                    runs.append(run._replace(alone=False))
        return runs

    def _cancel_needless(self) -> None:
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
            could_land = self._is_on_tip(active) and self._could_land(active.members)
            is_optional = active.run.purpose in ("gate", "probe")
            if not (could_land or self._is_needed(active)):
                self._cancel(active, "it is hung, and could not land")
            elif count >= max(self.facts.slots, 2):
                self._cancel(active, "too many runs are hung")
            elif is_optional and self.batchable and self._colliding_left(active):
                self._cancel(active, "it is hung, and others need its turn at a colliding task")

    def _rank(self, active: ActiveRun) -> tuple[bool, int]:
        """The tip's runs first, then the suspects' in their order."""
        members = active.members
        place = self.evidence.places.get(members[-1], len(self.facts.queue)) if members else -1
        return not self._serves_a_suspect(active), place

    def _serves_a_suspect(self, active: ActiveRun) -> bool:
        base, members, _ = active.combination
        suspects = self.evidence.suspects
        return any(base in s.bases and members in ((), (s.entry.number,)) for s in suspects)

    def _could_land(self, members: Members) -> bool:
        behind = tuple(entry.number for entry in self.evidence.behind_suspects)
        return bool(members) and members == behind[: len(members)]

    def _is_needed(self, active: ActiveRun) -> bool:
        members = active.members
        required = active.combination.key in map(_key, self.required)
        required |= self.tip_check is not None and not members
        if self.evidence.health.red and members:  # it may hold a fix, with all that is ahead
            required |= members == tuple(self.evidence.places)[: len(members)]
        return (required and self._is_on_tip(active)) or self._serves_a_suspect(active)

    def _is_overdue(self) -> bool:
        if not self.evidence.suspects:
            return False
        valid, members = self.evidence.valid, (self.evidence.suspects[0].entry.number,)
        first = next(r for r in valid if not r.passed and r.members == members)
        # It has only been waiting since the submissions under it landed.
        under = first.combination._replace(members=())
        landed = [r.ended for r in valid if r.combination == under and r.run.purpose == "gate"]
        return self.facts.now - max([first.ended, *landed]) > MAX_VERDICT_DELAY * self.lengths.gate

    def _start_alone(self, alone: Start) -> None:
        """Let what could land finish, cancel the rest, and then run `alone`."""
        for active in list(self.going):
            if active.run.hang:
                self._cancel(active, "it is hung, and another run needs the host to itself")
            elif not (self._is_on_tip(active) or self._is_needed(active)):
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
        reserved = Reserved(members, self._colliding_in_use(fixed))
        dropped, starts = choose(
            self.evidence, self.lengths, self.batchable, self.colliding, free, slots, reserved
        )
        for active in dropped:
            self._cancel(active, self._why_dropped(active))
        self.starts += starts
        if dropped:
            self._start(self.required)

    def _why_dropped(self, active: ActiveRun) -> str:
        if self._is_ending(active):
            return "it has its result"
        if not self._is_on_tip(active):
            return "the target has moved on"
        if not active.members:
            return "no verdict waits for it"
        if gone := [number for number in active.members if number not in self.batchable]:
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
                or self._colliding_in_use(self.going).intersection(self._tasks(start))
            ):
                self.starts.append(start)

    def _is_ending(self, active: ActiveRun) -> bool:
        failed = (result.run.id for result in self.facts.results if not result.passed)
        return active.left == () or active.run.id in failed

    def _is_on_tip(self, active: ActiveRun) -> bool:
        return active.combination.base == self.facts.tip

    def _can_wait(self, run: Start) -> bool:
        """A control with no repeat beside it can wait: the next landing's gate may serve as one."""
        return run.purpose == "control" and all(o.purpose == "control" for o in self.confirming)

    def _gate_serves_as(self, run: Start) -> bool:
        """Whether a gate that is about to land will serve as this control."""
        can_wait = self._can_wait(run) and self.tip_check is None and not self.facts.keeps_files
        if not (can_wait and self.facts.tasks_declared and self.facts.hosts == run.hosts):
            return False
        failure = self.evidence.suspects[0].last
        coming = [(start.members, self._tasks(start)) for start in self.starts]
        coming += [
            (active.members, self._tasks_left(active))
            for active in self._holding_slots()
            if active.progressed >= failure.ended and self._is_on_tip(active)
        ]
        return any(
            self._could_land(members)
            and set(tasks).issuperset((failure.task, *self.evidence.tasks_to_run(members)))
            for members, tasks in coming
        )

    def _cancel(self, active: ActiveRun, reason: str) -> None:
        self.going.remove(active)
        self.cancels.append(Cancel(active.run.id, reason))

    def _holding_slots(self) -> list[ActiveRun]:
        return [active for active in self.going if not active.run.hang]

    def _taken(self, going: list[ActiveRun]) -> set[_Key]:
        return {*(active.combination.key for active in going), *map(_key, self.starts)}

    def _tasks(self, start: Start) -> list[str]:
        return [SETUP, *self.evidence.results.with_needs(start.tasks)]

    def _tasks_left(self, active: ActiveRun) -> list[str]:
        left = active.left
        if left is None:
            left = self.evidence.tasks_to_run(*active.combination.key)
        return [*left] if active.is_set_up else [SETUP, *left]

    def _colliding_left(self, active: ActiveRun) -> frozenset[str]:
        return self.colliding.intersection(self._tasks_left(active))

    def _colliding_in_use(self, going: list[ActiveRun]) -> frozenset[str]:
        """The colliding tasks that these runs and the new starts have yet to finish."""
        if not self.colliding:
            return self.colliding
        starting = (task for start in self.starts for task in self._tasks(start))
        return self.colliding.intersection(starting).union(*map(self._colliding_left, going))


def _key(start: Start) -> _Key:
    return start.members, start.policy
