"""Records each way that a submission can end unlanded, with all that its agent will need."""

from collections.abc import Callable

from sluice.decide import lineup
from sluice.decide.model import Blame
from sluice.decide.verdicts.results import look_alike
from sluice.model.errors import SentBack, SluiceError
from sluice.model.records import ConflictReport, Failure, Submission
from sluice.model.text import listing
from sluice.queue import decisions
from sluice.queue.rounds import loader
from sluice.queue.rounds.context import TargetContext
from sluice.store import strikes, submissions
from sluice.store.database import Database
from sluice.store.transitions import (
    Outcome,
    ToConflict,
    ToError,
    ToFailed,
    ToPassed,
    adding_nothing,
    state_of,
    transition,
)


def blame(context: TargetContext, submission: Submission, action: Blame, new_policy: bool) -> None:
    db, ours, theirs = context.db, action.failure, action.control
    failure = Failure(
        cause="target" if action.cause == "flaky" else action.cause,
        task=ours.task,
        tail=ours.report.output,
        ahead=_landed_under(db, submission, ours.combination.base),
        timed_out=ours.report.timed_out,
        control=theirs.run.id if theirs else None,
        failures=action.failures,
        tries=action.tries,
        too_flaky=action.cause == "flaky",
    )
    if new_policy:
        is_its_own = action.cause in ("submission", "flaky")
        failure = failure._replace(policy=ours.combination.policy if is_its_own else "old")
    if theirs and not theirs.passed:
        differs = None if look_alike(ours, theirs) else theirs.report.output
        failure = failure._replace(target_task=theirs.task, target_tail=differs)
    with db.writing():
        transition(db, submission.number, ToFailed(failure, ours.run.id))
        if action.cause == "submission":
            strikes.mark_blamed(db, submission.number, ours.task)
    context.record(decisions.blame(action))


def pass_check(context: TargetContext, check: Submission, run: int | None) -> None:
    _end(context.db, context.record, check, ToPassed(run), "every task that it needs has passed")


def give_up(context: TargetContext, s: Submission, why: str, run: int | None = None) -> None:
    _end(context.db, context.record, s, ToError(why, run), why)


def end_untested(context: TargetContext, submission: Submission, ending: lineup.Ending) -> None:
    db, record = context.db, context.record
    match ending:
        case lineup.AddsNothing():
            move = adding_nothing(submission, context.builder.tip.commit)
            _end(db, record, submission, move, "it adds nothing")
        case lineup.Conflicts(paths, others):
            reason = f"it conflicts with the tip in {listing(list(paths))}"
            _end(db, record, submission, ToConflict(ConflictReport(paths, others)), reason)
        case lineup.Untestable(SentBack() as error):
            send_back(db, record, submission, error)
        case lineup.Untestable(error):
            refuse(db, record, submission, error.message)
        case lineup.Faulted(reason):
            give_up(context, submission, reason)
        case lineup.Orphaned(number):
            now = submissions.among(db, [number, submission.number])
            # Since the round read the queue, it may have been moved to the parent's successor.
            if number in now[submission.number].parents:
                _fail_with_parent(context, submission, now[number])


def refuse(db: Database, record: Callable[[str], None], s: Submission, message: str) -> None:
    """No check could be started, for a reason that another try would not cure."""
    transition(db, s.number, ToFailed(Failure("setup", None, message)))
    record(f"refuse {decisions.name(s.number)}: {message}")


def send_back(
    db: Database, record: Callable[[str], None], s: Submission, error: SluiceError
) -> None:
    """It cannot land, for a fault of its own that no check would find."""
    cure = error.next if isinstance(error, SentBack) else (s.command,)
    failure = Failure("submission", None, error.message, refusal=error.kind, cure=cure)
    transition(db, s.number, ToFailed(failure))
    record(f"send {decisions.name(s.number)} back: {error.message}")


def _fail_with_parent(context: TargetContext, submission: Submission, parent: Submission) -> None:
    failure = parent.failure or Failure("submission", None, "")
    failure = failure._replace(parent=parent.number, control=None, policy=None, cure=())
    fates = {"withdrawn": "was withdrawn", "replaced": f"was {parent.why}", "failed": "failed"}
    fate = fates.get(parent.state, f"ended in {parent.state}")
    why = f"it was stacked on #{parent.number}, which {fate}"
    _end(context.db, context.record, submission, ToFailed(failure, parent.run, why), why)


def _end(
    db: Database, record: Callable[[str], None], s: Submission, move: Outcome, reason: str
) -> None:
    transition(db, s.number, move)
    record(f"end {decisions.name(s.number)} as {state_of(move)}: {reason}")


def _landed_under(db: Database, submission: Submission, base: str) -> tuple[int, ...]:
    landed = submissions.landed_since(db, submission.target, submission.submitted)
    return tuple(step.number for step in loader.landings(landed, base))
