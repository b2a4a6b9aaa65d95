"""What people may do to a queue from outside a round: withdraw, pause and resume."""

import time
from collections.abc import Callable
from typing import TypeVar

from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.store import submissions, targets
from sluice.store.database import Database
from sluice.store.transitions import ToReplaced, ToWithdrawn, transition
from sluice.system.driver_wakeup import wake_driver

T = TypeVar("T")
_PATIENCE = 20.0


class _BeingLanded(SluiceError):
    pass


def between_landings(repo: Repository, db: Database, change: Callable[[], T]) -> T:
    """Make a change in one transaction, first letting a landing that it would race be decided."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            with db.writing():
                return change()
        except _BeingLanded:
            if time.monotonic() > deadline:
                raise
        wake_driver(repo.common_dir)
        db.wait(0.5)


def take_out(db: Database, submission: Submission, move: ToWithdrawn | ToReplaced) -> None:
    """Call it through `between_landings`."""
    landing = targets.get(db, submission.target).landing
    if landing and any(link.number == submission.number for link in landing.chain):
        message = f"#{submission.number} is being landed, and git has not yet said whether it was"
        raise _BeingLanded("landing", message, [f"sluice wait {submission.number}"])
    transition(db, submission.number, move)


def withdraw(repo: Repository, db: Database, submission: Submission) -> Submission:
    between_landings(repo, db, lambda: take_out(db, submission, ToWithdrawn()))
    wake_driver(repo.common_dir)
    now = submissions.get(db, submission.number) or submission
    if now.shown_state != "withdrawn":
        message = f"#{now.number} cannot be withdrawn: it has already ended as {now.state}"
        raise SluiceError("already-ended", message, [f"sluice status {now.number}"])
    return now


def set_paused(repo: Repository, db: Database, target: str, paused: bool) -> None:
    with db.writing():
        targets.add(db, target)
        targets.change(db, target, paused=paused)
    wake_driver(repo.common_dir)
