"""What `submit`, `check` and `wait` share: waiting with progress, and printing the outcome."""

import os
import shlex
import sys
import time
from argparse import Namespace

from sluice.cli.output import delivered, print_answer
from sluice.cli.ticker import ticker_for
from sluice.frontends.agents import caller, outcomes
from sluice.git import refs, trees
from sluice.git.repository import Repository
from sluice.model.errors import ExitCode, SluiceError
from sluice.model.records import Submission
from sluice.model.text import listing, one_line
from sluice.queue.driver import lock
from sluice.store import opening, schema, submissions, targets
from sluice.store.database import Database, Unavailable
from sluice.system import client_sandbox
from sluice.system.driver_wakeup import wake_driver
from sluice.views import documents, wording
from sluice.views.reader import QueueReader, SubmissionView

_FIRST_PROGRESS_SECS = 0.5
_MAX_OUTAGE_SECS = 120.0
_LOCAL_TARGET_WAIT_SECS = 0.3


def warn_uncommitted(paths: list[str]) -> None:
    if paths:
        names = listing([one_line(path) for path in paths], 10)
        print(f"not included, because not committed: {names}", file=sys.stderr)


def wait_and_print(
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
    if waiter.view.submission.ended is None:
        how = "timed out" if code == ExitCode.TIMED_OUT else "was interrupted"
        print(f"the wait {how}; the queue goes on with it", file=sys.stderr)
    print_submission(_with_local_target(repo, waiter.view), args.json)
    mark_seen_if_printed(repo, waiter.view.submission, session)
    return code


def _with_local_target(repo: Repository, view: SubmissionView) -> SubmissionView:
    """Update the local target after a remote landing: an agent branches from it at once."""
    submission = view.submission
    ref = f"refs/heads/{submission.target}"

    def has_landing() -> bool:
        local = refs.resolve(repo, ref)
        return local is None or trees.contains(repo, local, submission.landed_as or "")

    if not (submission.remote and submission.landed_as):
        return view
    # The driver is most likely moving it at this moment.
    deadline = time.monotonic() + _LOCAL_TARGET_WAIT_SECS
    while refs.resolve(repo, ref) == submission.landed_on and time.monotonic() < deadline:
        time.sleep(0.002)
    if has_landing():
        return view
    from sluice.queue.driver.local_branch import bring_local_branch

    why: str | None = "it cannot be moved from inside this sandbox, and the driver will see to it"
    if not client_sandbox.inside(repo.common_dir):
        try:
            fetch = not trees.exists(repo, submission.landed_as)
            why = bring_local_branch(repo, submission.target, fetch=fetch)
        except SluiceError as error:
            why = error.message
    if has_landing():
        return view
    why = why or f"{submission.target_ref} no longer has it"
    return view._replace(note=f"the local {submission.target} does not have it yet: {why}")


def mark_seen_if_printed(repo: Repository, submission: Submission, session: str | None) -> None:
    """An outcome that could not be printed is left for the agent's hook to report."""
    if delivered():
        outcomes.mark_seen(repo, submission, session)


def print_queued(repo: Repository, db: Database, submission: Submission, as_json: bool) -> None:
    view = QueueReader(repo, db).submission_view(submission)
    # Exit code 0 means "queued" here. If it has ended since, `wait` or a hook reports that.
    print_submission(view if view.submission.ended is None else SubmissionView(submission), as_json)


def print_submission(view: SubmissionView, as_json: bool) -> None:
    submission = view.submission
    check = f"sluice check --to {shlex.quote(submission.target)}"
    again = check if submission.is_check else f"sluice wait {submission.number}"
    steps = [again] if submission.ended is None else []
    document = documents.submission(view) | ({"next": steps} if steps else {})
    print_answer(as_json, document, wording.report(view) + [f"next: {step}" for step in steps])


def exit_code(submission: Submission) -> int:
    """For a submission that has ended. An unknown state never gives 0."""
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
        self.view = SubmissionView(submission)

    def wait(self, timeout: float | None) -> int:
        began = last_success = time.monotonic()
        deadline, next_tick = began + (timeout or float("inf")), began + _FIRST_PROGRESS_SECS
        while True:
            now = time.monotonic()
            try:
                self._refresh(fully=now >= min(next_tick, deadline))
                if self.view.submission.ended is not None:
                    return exit_code(self.view.submission)
                if now >= deadline:
                    return ExitCode.TIMED_OUT
                if now >= next_tick:
                    next_tick = now + 1
                    self._ticker.show(self.view)
                    self._ensure_driver()
                self._reader.db.wait(min(next_tick, deadline) - now)
                last_success = now
            except Unavailable:
                if now >= min(deadline, last_success + _MAX_OUTAGE_SECS):
                    raise
                self._reconnect()

    def close(self) -> None:
        self._ticker.close()
        self._reader.db.close()

    def _refresh(self, fully: bool) -> None:
        submission = self.view.submission
        if submission.ended is None:
            submission = submissions.get(self._reader.db, submission.number) or submission
        if fully or submission.ended is not None:
            self.view = self._reader.submission_view(submission)

    def _ensure_driver(self) -> None:
        """Start a new driver if the last one has gone."""
        repo, db, submission = self._repo, self._reader.db, self.view.submission
        if not (db.shared or os.path.isdir(repo.state_dir)):
            raise SluiceError("store", f"{repo.state_dir} was removed, and the queue with it")
        schema.version(db)  # raises if the queue has moved to another store
        if not lock.is_running(repo) and targets.need_driver(db, [submission]):
            wake_driver(repo.common_dir)

    def _reconnect(self) -> None:
        time.sleep(0.5)
        try:
            db = opening.for_reading(self._repo)
        except Unavailable:
            return
        self._reader.db.close()
        self._reader.db = db
