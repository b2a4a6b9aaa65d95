"""Records each way that a submission can end unlanded, with all that its agent will need."""

from sluice.errors import SluiceError
from sluice.planner.model import Blame
from sluice.policy import NEW_POLICY, SETUP
from sluice.rounds.controls import NOTHING_TO_CHECK
from sluice.store import runs, submissions
from sluice.store.database import Database
from sluice.store.records import Cause, Failure, Submission

_CANNOT_START = (126, 127)  # the shell's "not executable" and "not found"


def blame(db: Database, submission: Submission, action: Blame, changes_policy: bool) -> None:
    cause: Cause = action.cause
    shown = action.failure if cause == "submission" else action.control
    failures = [r for r in runs.results_of(db, [shown.run]) if r.state == "failed"]
    result = next(r for r in failures if shown.task in (r.task, NEW_POLICY))
    if cause == "target" and (result.task == SETUP or result.exit_code in _CANNOT_START):
        cause = "setup"
    failure = Failure(
        cause=cause,
        task=result.task,
        tail=result.tail,
        ahead=_landed_under(db, submission, action.failure.combination.base),
        timed_out=result.timed_out,
        control=(action.control if cause == "submission" else action.failure).run or None,
    )
    if changes_policy:
        on_trial = shown.task == NEW_POLICY and cause == "submission"
        failure = failure._replace(policy="new" if on_trial else "old")
    with db.writing():
        submissions.settle(db, submission.number, "failed", failure=failure, run=shown.run)


def fall_with_parent(db: Database, submission: Submission, parent: Submission) -> None:
    failure = parent.failure or Failure("submission", None, "")
    failure = failure._replace(parent=parent.number, control=None, policy=None)
    fate = {"withdrawn": f"was {parent.why or 'withdrawn'}", "failed": "failed"}.get(parent.state)
    why = f"it was stacked on #{parent.number}, which {fate or f'ended in {parent.state}'}"
    with db.writing():
        submissions.settle(
            db, submission.number, "failed", failure=failure, run=parent.run, why=why
        )


def refuse(db: Database, submission: Submission, error: SluiceError) -> None:
    """No check could be started, for a reason that another try would not cure."""
    with db.writing():
        failure = Failure("setup", None, error.message)
        submissions.settle(db, submission.number, "failed", failure=failure)


def give_up(db: Database, submission: Submission, why: str, run: int | None = None) -> None:
    with db.writing():
        submissions.settle(db, submission.number, "error", why=why, run=run)


def already_there(db: Database, submission: Submission, tip: str) -> None:
    with db.writing():
        if submission.is_check:
            submissions.settle(db, submission.number, "passed", why=NOTHING_TO_CHECK)
        else:
            submissions.settle(db, submission.number, "landed", landed_as=tip)


def _landed_under(db: Database, submission: Submission, base: str) -> tuple[int, ...]:
    landings = submissions.landed_since(db, submission.target, submission.submitted)
    by_commit, ahead = {landed.landed_as: landed for landed in landings}, []
    while landed := by_commit.pop(base, None):
        ahead.append(landed.number)
        base = landed.landed_on or ""
    return tuple(reversed(ahead))
