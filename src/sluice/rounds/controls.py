"""What people may do to a queue from outside a round: withdraw, pause and resume."""

import time
from collections.abc import Callable
from typing import TypeVar

from sluice import sandbox
from sluice.errors import SluiceError
from sluice.git import trees
from sluice.git.repository import Repository
from sluice.runs.wake import wake_driver
from sluice.store import submissions, targets
from sluice.store.database import Database
from sluice.store.records import Submission

T = TypeVar("T")
NOTHING_TO_CHECK = "nothing was run: the target has all of this branch's work"
_PATIENCE = 20.0


class _BeingLanded(SluiceError):
    pass


def nudge(repo: Repository) -> bool:
    """Tell the driver that there is news. Returns whether one was listening."""
    return wake_driver(repo.common_dir, start=not sandbox.inside(repo))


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
        nudge(repo)
        db.wait(0.5)


def take_out(db: Database, submission: Submission, why: str | None) -> None:
    landing = targets.get(db, submission.target).landing
    if landing and any(link.number == submission.number for link in landing.chain):
        message = f"#{submission.number} is being landed, and git has not yet said whether it was"
        raise _BeingLanded("landing", message, [f"sluice wait {submission.number}"])
    submissions.settle(db, submission.number, "withdrawn", why=why)


def hand_on_children(repo: Repository, db: Database, old: Submission, new: Submission) -> None:
    """What is stacked on `old` waits on its successor instead, if that only adds to it."""
    queue = submissions.live(db)
    children = [s for s in queue if old.number in s.parents]
    if not children or not trees.contains(repo, new.commit, old.commit):
        return
    below = set(new.parents)
    for s in reversed(queue):
        if s.number in below:
            below.update(s.parents)
    for child in children:
        # The successor may have merged the child, and the two must not wait for each other.
        heirs = old.parents if child.number in below else (new.number,)
        parents = [n for n in child.parents if n != old.number and n not in heirs] + [*heirs]
        after = parents.pop() if parents else None
        state = "waiting" if after else "queued"
        submissions.change(
            db, child.number, after=after, also_after=tuple(parents), state=state, why=None
        )


def withdraw(repo: Repository, db: Database, submission: Submission) -> Submission:
    between_landings(repo, db, lambda: take_out(db, submission, None))
    nudge(repo)
    now = submissions.get(db, submission.number) or submission
    if now.state != "withdrawn":
        message = f"#{now.number} cannot be withdrawn: it has already ended as {now.state}"
        raise SluiceError("already-ended", message, [f"sluice status {now.number}"])
    return now


def set_paused(repo: Repository, db: Database, target: str, paused: bool) -> None:
    with db.writing():
        targets.add(db, target)
        targets.change(db, target, paused=paused)
    nudge(repo)
