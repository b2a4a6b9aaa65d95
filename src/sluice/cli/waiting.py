"""What `submit`, `check` and `wait` share: queueing, waiting aloud, and telling the outcome."""

import os
import shlex
import sys
import time
from argparse import Namespace

from sluice.cli.output import delivered, print_json, print_lines
from sluice.cli.ticker import ticker_for
from sluice.frontends.agents import caller, outcomes
from sluice.git import refs, trees
from sluice.git.repository import Repository
from sluice.model.errors import ExitCode, SluiceError
from sluice.model.records import Submission
from sluice.model.text import listing, one_line
from sluice.queue import controls
from sluice.queue.driver import lock
from sluice.store import opening, schema, submissions, targets
from sluice.store.database import Database, Unavailable
from sluice.system import client_sandbox
from sluice.views import documents, wording
from sluice.views.reader import QueueReader, SubmissionView

_FIRST_LOOK = 0.5  # what ends sooner than this needs no progress
_OUTAGE_BORNE = 120.0
_DRIVER_FOLLOWS = 0.3


def note_uncommitted(paths: list[str]) -> None:
    """Name the changes in the submitter's worktree that its commit does not include."""
    if paths:
        names = listing([one_line(path) for path in paths], 10)
        print(f"not included, because not committed: {names}", file=sys.stderr)


def wait_and_tell(
    repo: Repository, db: Database, submission: Submission, session: str | None, args: Namespace
) -> int:
    """Takes over `db`, and closes it."""
    waiter = _Waiter(repo, db, submission)
    try:
        with caller.waiting(repo, session):
            code = waiter.wait(args.timeout)
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    finally:
        waiter.close()
    if waiter.standing.submission.ended is None:
        how = "timed out" if code == ExitCode.TIMED_OUT else "was interrupted"
        print(f"the wait {how}; the queue goes on with it", file=sys.stderr)
    tell(_with_local_target(repo, waiter.standing), args.json)
    note_told(repo, waiter.standing.submission, session)
    return code


def _with_local_target(repo: Repository, standing: SubmissionView) -> SubmissionView:
    """An agent cuts its next branch from the local target at once, so that must have the work."""
    s = standing.submission
    ref = f"refs/heads/{s.target}"

    def has_it() -> bool:
        local = refs.resolve(repo, ref)
        return local is None or trees.contains(repo, local, s.landed_as or "")

    if not (s.remote and s.landed_as):
        return standing
    # The driver is most likely moving it at this moment.
    deadline = time.monotonic() + _DRIVER_FOLLOWS
    while refs.resolve(repo, ref) == s.landed_on and time.monotonic() < deadline:
        time.sleep(0.002)
    if has_it():
        return standing
    from sluice.queue.driver.local_branch import bring_local_branch

    why: str | None = "it cannot be moved from inside this sandbox, and the driver will see to it"
    if not client_sandbox.inside(repo.common_dir):
        try:
            why = bring_local_branch(repo, s.target, fetch=not trees.exists(repo, s.landed_as))
        except SluiceError as error:
            why = error.message
    if has_it():
        return standing
    why = why or f"{s.target_ref} no longer has it"
    return standing._replace(note=f"the local {s.target} does not have it yet: {why}")


def note_told(repo: Repository, submission: Submission, session: str | None) -> None:
    """An outcome that could not be printed is left for a hook to tell."""
    if delivered():
        outcomes.mark_seen(repo, submission, session)


def tell_queued(repo: Repository, db: Database, submission: Submission, as_json: bool) -> None:
    standing = QueueReader(repo, db).standing(submission)
    # Exit code 0 says that it was queued, so leave any outcome for `wait` or a hook to tell.
    tell(standing if standing.submission.ended is None else SubmissionView(submission), as_json)


def tell(standing: SubmissionView, as_json: bool) -> None:
    submission = standing.submission
    check = f"sluice check --to {shlex.quote(submission.target)}"
    again = check if submission.is_check else f"sluice wait {submission.number}"
    steps = [again] if submission.ended is None else []
    if as_json:
        print_json(documents.submission(standing) | ({"next": steps} if steps else {}))
    else:
        print_lines(wording.report(standing) + [f"next: {step}" for step in steps])


def exit_code(submission: Submission) -> int:
    """Of one that has ended. A state that is not known to be good never gives 0."""
    if submission.failure:
        blamed = submission.failure.cause == "submission" and submission.failure.task
        return ExitCode.BLAMED if blamed else ExitCode.REFUSED
    if submission.state == ("passed" if submission.is_check else "landed"):
        return ExitCode.OK
    codes = {"conflict": ExitCode.REFUSED, "withdrawn": ExitCode.WITHDRAWN}
    return codes.get(submission.shown_state, ExitCode.INTERNAL)


class _Waiter:
    def __init__(self, repo: Repository, db: Database, submission: Submission) -> None:
        self._repo, self._reader = repo, QueueReader(repo, db)
        self._ticker = ticker_for(sys.stderr)
        self.standing = SubmissionView(submission)

    def wait(self, timeout: float | None) -> int:
        began = last_well = time.monotonic()
        deadline, next_look = began + (timeout or float("inf")), began + _FIRST_LOOK
        while True:
            now = time.monotonic()
            try:
                self._refresh(fully=now >= min(next_look, deadline))
                if self.standing.submission.ended is not None:
                    return exit_code(self.standing.submission)
                if now >= deadline:
                    return ExitCode.TIMED_OUT
                if now >= next_look:
                    next_look = now + 1
                    self._ticker.show(self.standing)
                    self._keep_driver()
                self._reader.db.wait(min(next_look, deadline) - now)
                last_well = now
            except Unavailable:
                if now >= min(deadline, last_well + _OUTAGE_BORNE):
                    raise
                self._reconnect()

    def close(self) -> None:
        self._ticker.close()
        self._reader.db.close()

    def _refresh(self, fully: bool) -> None:
        submission = self.standing.submission
        if submission.ended is None:
            submission = submissions.get(self._reader.db, submission.number) or submission
        if fully or submission.ended is not None:
            self.standing = self._reader.standing(submission)

    def _keep_driver(self) -> None:
        """Whatever became of the last driver, a waiter is never left without one."""
        repo, db, submission = self._repo, self._reader.db, self.standing.submission
        if not (db.shared or os.path.isdir(repo.state_dir)):
            raise SluiceError("store", f"{repo.state_dir} was removed, and the queue with it")
        schema.version(db)  # raises if the queue has moved to another store
        if not (
            lock.is_running(repo) or client_sandbox.inside(repo.common_dir)
        ) and targets.need_driver(db, [submission]):
            controls.notify_driver(repo)

    def _reconnect(self) -> None:
        time.sleep(0.5)
        try:
            db = opening.for_reading(self._repo)
        except Unavailable:
            return
        self._reader.db.close()
        self._reader.db = db
