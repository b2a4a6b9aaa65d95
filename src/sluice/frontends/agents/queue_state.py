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

_Result = TypeVar("_Result")
DEADLINE = 0.5
_POLICY, _STORE = ".config/sluice.toml", "queue.db"  # their own modules are slow to import
_MAX_SUBMISSIONS = 100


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
        """The progress of those that have not ended, if it was asked for."""
        self.needs_driver = needs_driver
        """Someone's work is waiting for this clone's driver."""


def is_shared() -> bool:
    return host_settings.read().store_url is not None


def is_used(repo: Repository) -> bool:
    """Whether this repository has a policy or a queue."""
    policy = os.path.join(repo.worktree or repo.git_dir, _POLICY)
    return os.path.exists(policy) or os.path.exists(os.path.join(repo.state_dir, _STORE))


def read(repo: Repository, session: str | None, progress: bool = False) -> QueueState:
    """Raises whatever the store does, or SluiceError if it is too slow."""
    if is_shared():
        if not is_used(repo):
            return QueueState()
        import psycopg  # noqa: F401  # it is slow to load, which must not count against the deadline

        return _within(DEADLINE, lambda: _read(repo, session, progress))
    if not os.path.exists(os.path.join(repo.state_dir, _STORE)):
        return QueueState()
    return _read(repo, session, progress)


def _read(repo: Repository, session: str | None, progress: bool) -> QueueState:
    from sluice.store import identity, opening, submissions, targets

    with opening.for_reading(repo, DEADLINE) as db:
        own = submissions.of_session(db, session, _MAX_SUBMISSIONS) if session else []
        ours = [s for s in submissions.live(db) if not db.shared or identity.is_ours(repo, s)]
        busy = targets.need_driver(db, ours)
        unfinished = [s for s in own if s.ended is None] if progress else []
        if not unfinished:
            return QueueState(own, (), busy)

        from sluice.views.reader import QueueReader

        reader = QueueReader(repo, db)
        names = {submission.target for submission in unfinished}
        views = (view for name in names for view in reader.target_view(name, outcomes=0).live)
        return QueueState(own, [v for v in views if v.submission.session == session], busy)


def _within(secs: float, work: Callable[[], _Result]) -> _Result:
    """A thread, because no timeout of libpq's covers a name lookup or a server that goes quiet."""
    import threading

    results: list[_Result | Exception] = []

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
