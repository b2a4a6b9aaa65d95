"""Says in a phrase why a submission waits, or is being tested again."""

from typing import NamedTuple

from sluice.planner.model import Facts, Result
from sluice.rounds.record import Record
from sluice.store.records import Run, State, Submission
from sluice.text import listing


class Status(NamedTuple):
    state: State
    why: str | None
    in_doubt: bool = False


class Reasons:
    def __init__(self, facts: Facts, record: Record, going: list[Run]) -> None:
        self._facts, self._record, self._going = facts, record, going
        latest = {(result.combination, result.task): result for result in facts.results}
        failed = (result for result in latest.values() if not result.passed)
        self._failures = [f for f in failed if record.descends_from(f.combination.base)]

    def status(self, submission: Submission) -> Status:
        number, going = submission.number, self._going
        own = [run for run in going if number in run.members]
        failures = [failure for failure in self._failures if number in failure.combination.members]
        if lone := [f for f in failures if f.combination.members == (number,)]:
            return Status("testing", _suspected(lone[-1].task, own, going), in_doubt=True)
        if gates := [run.assigned for run in own if run.purpose == "gate"]:
            earlier = [failure for failure in failures if failure.ended <= min(gates)]
            return Status("testing", _again(submission, earlier, self._record))
        if failures:
            group = listing([f"#{n}" for n in failures[-1].combination.members], 6)
            why = f"{failures[-1].task} failed on {group}; looking for the one that broke it"
            return Status("testing" if own else "queued", why, in_doubt=True)
        if own:
            return Status("testing", None)
        if any(entry.number == submission.after for entry in self._facts.queue):
            return Status("waiting", None)
        return Status("queued", _waiting(self._facts.slots, going))


def _waiting(slots: int, going: list[Run]) -> str:
    if any(run.alone for run in going):
        return "waits while a failed task is repeated alone"
    return "waits for a free slot" if len(going) >= slots else "waits for the runs ahead"


def _suspected(task: str, own: list[Run], going: list[Run]) -> str:
    if any(run.alone for run in own):
        return f"{task} failed beside another run, so it is repeated alone"
    if own:
        return f"{task} failed, and is repeated to be sure"
    if any(not run.chain for run in going):
        return f"{task} failed; checking that it passes without this branch"
    return f"{task} failed; the verdict waits for a run that confirms it"


def _again(submission: Submission, failures: list[Result], record: Record) -> str | None:
    if lost := record.losses(submission):
        return f"tested again: its last run was lost ({lost[-1].reason})"
    if failures:
        return f"tested again: {failures[-1].task} failed in an earlier combination"
    earlier = (run for run in record.runs.values() if submission.number in run.members)
    if any(not record.descends_from(record.combination(run).base) for run in earlier):
        return f"tested again: {submission.target} was moved from outside the queue"
    return None
