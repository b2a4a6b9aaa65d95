"""Reads a session's part of the queue, without ever keeping a hook waiting."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from sluice.config import host_settings
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError

if TYPE_CHECKING:
    from sluice.model.records import Submission
    from sluice.views.reader import SubmissionView

Answer = TypeVar("Answer")
DEADLINE = 0.5
_POLICY, _STORE = ".config/sluice.toml", "queue.db"  # their own modules are slow to import
_MOST = 100


class QueueState:
    """Not a NamedTuple, which would spend a millisecond compiling these annotations."""

    def __init__(
        self,
        submissions: "Sequence[Submission]" = (),
        live: "Sequence[SubmissionView]" = (),
        needs_driver: bool = False,
    ) -> None:
        self.submissions = submissions
        """The session's own, checks too, newest first."""
        self.live = live
        """How those that have not ended are getting on, if that was asked for."""
        self.needs_driver = needs_driver
        """Someone's work is waiting for this clone's driver."""


def is_shared() -> bool:
    return host_settings.read().store_url is not None


def is_used(repo: Repository) -> bool:
    """Whether this repository lands its work through sluice, by the look of it."""
    policy = os.path.join(repo.worktree or repo.git_dir, _POLICY)
    return os.path.exists(policy) or os.path.exists(os.path.join(repo.state_dir, _STORE))


def look(repo: Repository, session: str, progress: bool = False) -> QueueState:
    """Raises whatever the store does, or SluiceError if it is too slow."""
    if is_shared():
        if not is_used(repo):
            return QueueState()
        import psycopg  # noqa: F401  # loading it is slow, but is no wait on the network

        return _within(DEADLINE, lambda: _read(repo, session, progress))
    if not os.path.exists(os.path.join(repo.state_dir, _STORE)):
        return QueueState()
    return _read(repo, session, progress)


def _read(repo: Repository, session: str, progress: bool) -> QueueState:
    from sluice.store import identity, opening, submissions, targets

    with opening.for_reading(repo, DEADLINE) as db:
        own = submissions.of_session(db, session, _MOST)
        ours = [s for s in submissions.live(db) if not db.shared or identity.is_ours(repo, s)]
        busy = targets.need_driver(db, ours)
        going = [s for s in own if s.ended is None] if progress else []
        if not going:
            return QueueState(own, (), busy)

        from sluice.views.reader import QueueReader

        reader = QueueReader(repo, db)
        branches = [reader.branch(target, outcomes=0) for target in {s.target for s in going}]
        standings = (each for branch in branches for each in branch.queue + branch.checks)
        return QueueState(own, [s for s in standings if s.submission.session == session], busy)


def _within(secs: float, work: Callable[[], Answer]) -> Answer:
    """A thread, because no timeout of libpq's covers a name lookup or a server that goes quiet."""
    import threading

    results: list[Answer | Exception] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            results.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(secs)
    if not results:
        raise SluiceError("store-slow", f"the shared store did not answer within {secs}s")
    if isinstance(result := results[0], Exception):
        raise result
    return result
