"""Explains why a submission waits or is tested again, and why a queue is stalled."""

from typing import Literal, NamedTuple

from sluice.decide.model import Entry, Facts, Observation, RunFacts
from sluice.decide.verdicts.evidence import Evidence, Suspect
from sluice.decide.verdicts.losses import losses
from sluice.model.text import listing

_MAX_RESTARTS = 20


class Status(NamedTuple):
    state: Literal["waiting", "queued", "testing"]
    why: str | None
    in_doubt: bool = False


class Reasons:
    def __init__(self, facts: Facts, target: str, tips: frozenset[str]) -> None:
        """`tips` are the current tip and those that led to it by the queue's own landings."""
        self._facts, self._target, self._tips = facts, target, tips
        self._evidence = evidence = Evidence(facts)
        self._going = [active.run for active in facts.going]
        self.suspects = {suspect.entry.number: suspect for suspect in evidence.suspects}
        latest = {(result.combination, result.task): result for result in evidence.valid}
        self._failures = [r for r in latest.values() if not r.passed and r.base in tips]
        self._policy_change = next((e for e in evidence.behind_suspects if e.brings_policy), None)

    def status(self, entry: Entry) -> Status:
        number, places = entry.number, self._evidence.places
        own = [run for run in self._going if number in run.combination.members]
        failures = [failure for failure in self._failures if number in failure.members]
        if suspect := self.suspects.get(number):
            return Status("testing", self._why_suspect(suspect, own), in_doubt=True)
        if red := self._evidence.health.red:
            why = f"{self._target} fails {red[0].task} by itself; trying whether this mends it"
            return Status("testing" if own else "queued", why, in_doubt=True)
        if gates := [run.assigned for run in own if run.purpose == "gate" and not run.hang]:
            earlier = [failure for failure in failures if failure.ended <= min(gates)]
            return Status("testing", self._why_retested(entry, earlier))
        if failures:
            group = listing([f"#{n}" for n in failures[-1].members], 6)
            why = f"{_went_wrong(failures[-1])} on {group}; looking for the one that broke it"
            return Status("testing" if own else "queued", why, in_doubt=True)
        if own:
            return Status("testing", None)
        if number in self._evidence.parents:
            return Status("waiting", None)
        if (change := self._policy_change) and places[change.number] < places[number]:
            return Status("queued", f"waits for #{change.number}, which changes the policy")
        if entry is change and places[number] > len(self.suspects):
            return Status("queued", "changes the policy, so it waits to be tested by itself")
        return Status("queued", self._why_queued())

    def stall(self) -> str | None:
        """Why a queue that has slots makes no progress, if it makes none."""
        facts = self._facts
        if not (facts.queue and facts.slots):
            return None
        if not self._going:
            return "sluice finds no run that it can start; driver.log has its latest decisions"
        if all(run.hang for run in self._going):
            return self._why_hung(self._going[0])
        last_event = max([e.submitted for e in facts.queue] + [r.ended for r in self._failures])
        restarts = [
            run for run in facts.runs if run.state == "cancelled" and run.assigned > last_event
        ]
        latest = max((run.ended or 0 for run in facts.runs if run.state == "finished"), default=0)
        if (count := sum(run.assigned > latest for run in restarts)) >= _MAX_RESTARTS:
            return f"{count // 10 * 10} runs in a row were cancelled, which is a bug in sluice"
        return None

    def note(self) -> str | None:
        sick = [s for s in self._evidence.health.open_streaks if s.is_certain]
        if self._evidence.health.sick_hosts:
            return f"a host that fails {sick[0].task} on {self._target} itself gets no runs"
        return None

    def _why_hung(self, run: RunFacts) -> str:
        task, members = run.hang.task if run.hang else "", run.combination.members
        tree = listing([f"#{number}" for number in members]) or f"{self._target} by itself"
        return (
            f"{task} is probably hung on {tree}, and verdicts wait for its timeout;"
            " withdraw that work, or give the task a shorter `timeout` of its own"
        )

    def _why_queued(self) -> str:
        holding = [run for run in self._going if not run.hang]
        if any(run.alone for run in holding):
            return "waits while a failed task is repeated alone"
        full = len(holding) >= self._facts.slots
        return "waits for a free slot" if full else "waits for the runs ahead"

    def _why_suspect(self, suspect: Suspect, own: list[RunFacts]) -> str:
        last, first = suspect.last, self._evidence.suspects[0]
        if last.is_hang or any(run.hang for run in own):
            return f"{last.task} is probably hung; others land past it, and only a timeout fails it"
        failed = _went_wrong(last)
        if self._evidence.health.red:
            return f"{failed}, and {self._target} fails by itself; looking for a fix in the queue"
        if any(run.alone for run in own):
            return f"{failed} beside another run, so it is repeated alone"
        if own:
            return f"{failed}, and is repeated to be sure"
        if suspect is not first:
            return f"{failed}; the verdict waits for that of #{first.entry.number}"
        if any(not run.combination.members for run in self._going):
            return f"{failed}; checking that it passes without this branch"
        return f"{failed}; the verdict waits for a run that confirms it"

    def _why_retested(self, entry: Entry, failures: list[Observation]) -> str | None:
        number, evidence = entry.number, self._evidence
        if unproven := evidence.unproven((number,)) | evidence.unproven((number,), "new"):
            return f"this change has failed {min(unproven)} before, so one pass is not enough"
        if lost := losses(self._facts, entry):
            return f"tested again: its last run was lost ({lost[-1].reason})"
        if failures:
            return f"tested again: {_went_wrong(failures[-1])} in an earlier combination"
        for killed in evidence.results.killed:
            if number in killed.members:
                return f"tested again: its last run was lost ({killed.task} was killed, exit 137)"
        earlier = (run.combination for run in self._facts.runs)
        if any(number in members and base not in self._tips for base, members, _ in earlier):
            return f"tested again: {self._target} was moved from outside the queue"
        return None


def _went_wrong(failure: Observation) -> str:
    how = "hung" if failure.is_hang else "timed out" if failure.report.timed_out else "failed"
    return f"{failure.task} {how}"
