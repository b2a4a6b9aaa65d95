"""Stores what a round has decided: each way to end unlanded, and what the core has learnt."""

from collections.abc import Callable, Sequence

from sluice.decide import lineup
from sluice.decide.model import Blame, Flaked, Lesson, PassedTogether, SetHang, Strike
from sluice.decide.verdicts.results import look_alike
from sluice.model.errors import SentBack, SluiceError
from sluice.model.records import ConflictReport, Failure, Submission
from sluice.model.text import listing
from sluice.queue import driver_log
from sluice.queue.rounds import loader
from sluice.store import run_results, runs, strikes, submissions, task_stats, transitions
from sluice.store.database import Database
from sluice.store.strikes import StrikeRow
from sluice.store.transitions import Outcome, ToConflict, ToError, ToFailed, transition


class Outcomes:
    """For one target. Each decision also gets a line in the driver's log."""

    def __init__(self, db: Database, log: Callable[[str], None]) -> None:
        self._db, self.log = db, log

    def end(self, s: Submission, outcome: Outcome, reason: str) -> None:
        transition(self._db, s.number, outcome)
        self.log(f"end {driver_log.name(s.number)} as {transitions.state_of(outcome)}: {reason}")

    def blame(self, s: Submission, action: Blame, brings_policy: bool) -> None:
        db, ours, theirs = self._db, action.failure, action.control
        landed = loader.landings_since(db, s, ours.combination.base)
        failure = Failure(
            cause="target" if action.cause == "flaky" else action.cause,
            task=ours.task,
            tail=ours.report.output,
            ahead=tuple(step.number for step in landed),
            timed_out=ours.report.timed_out,
            control=theirs.run.id if theirs else None,
            failures=action.failures,
            tries=action.tries,
            too_flaky=action.cause == "flaky",
        )
        if brings_policy:
            is_its_own = action.cause in ("submission", "flaky")
            failure = failure._replace(policy=ours.combination.policy if is_its_own else "old")
        if theirs and not theirs.passed:
            differs = None if look_alike(ours, theirs) else theirs.report.output
            failure = failure._replace(target_task=theirs.task, target_tail=differs)
        with db.writing():
            transition(db, s.number, ToFailed(failure, ours.run.id))
            if action.cause == "submission":
                strikes.mark_blamed(db, s.number, ours.task)
        self.log(driver_log.blame(action))

    def give_up(self, s: Submission, why: str, run: int | None = None) -> None:
        self.end(s, ToError(why, run), why)

    def refuse(self, s: Submission, message: str) -> None:
        """No check could be started, for a reason that another try would not cure."""
        transition(self._db, s.number, ToFailed(Failure("setup", None, message)))
        self.log(f"refuse {driver_log.name(s.number)}: {message}")

    def send_back(self, s: Submission, error: SluiceError) -> None:
        """It cannot land, for a fault of its own that no check would find."""
        cure = error.next if isinstance(error, SentBack) else (s.command,)
        failure = Failure("submission", None, error.message, refusal=error.kind, cure=cure)
        transition(self._db, s.number, ToFailed(failure))
        self.log(f"send {driver_log.name(s.number)} back: {error.message}")

    def end_untested(self, s: Submission, ending: lineup.Ending, tip: str) -> None:
        match ending:
            case lineup.AddsNothing():
                self.end(s, transitions.adding_nothing(s, tip), "it adds nothing")
            case lineup.Conflicts(paths, others):
                reason = f"it conflicts with the tip in {listing(list(paths))}"
                self.end(s, ToConflict(ConflictReport(paths, others)), reason)
            case lineup.Untestable(SentBack() as error):
                self.send_back(s, error)
            case lineup.Untestable(error):
                self.refuse(s, error.message)
            case lineup.Faulted(reason):
                self.give_up(s, reason)
            case lineup.Orphaned(number):
                now = submissions.among(self._db, [number, s.number])
                # Since the round read the queue, it may have been moved to the parent's successor.
                if number in now[s.number].parents:
                    self._fail_with_parent(s, now[number])

    def learn(
        self, lessons: Sequence[Lesson], policy_id: str, diff_of: Callable[[int], str]
    ) -> None:
        db = self._db
        diffs = {each.number: diff_of(each.number) for each in lessons if isinstance(each, Strike)}
        with db.writing():
            for lesson in lessons:
                match lesson:
                    case Flaked(failure, collided):
                        if run_results.mark_flaked(db, failure.run.id, failure.task) and collided:
                            task_stats.add_collision(db, policy_id, failure.run.host, failure.task)
                    case PassedTogether(worker, task, is_safe):
                        task_stats.clear_collisions(db, policy_id, worker, task, is_safe)
                    case Strike():
                        strikes.put(db, StrikeRow(*lesson, diffs[lesson.number], db.now()))
                    case SetHang(run, hang):
                        runs.change(db, run, hang=hang)
        for lesson in lessons:
            self.log(driver_log.lesson(lesson))

    def _fail_with_parent(self, s: Submission, parent: Submission) -> None:
        failure = parent.failure or Failure("submission", None, "")
        failure = failure._replace(parent=parent.number, control=None, policy=None, cure=())
        fates = {"withdrawn": "was withdrawn", "replaced": f"was {parent.why}", "failed": "failed"}
        fate = fates.get(parent.state, f"ended in {parent.state}")
        why = f"it was stacked on #{parent.number}, which {fate}"
        self.end(s, ToFailed(failure, parent.run, why), why)
