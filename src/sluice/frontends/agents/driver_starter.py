"""Starts the driver for commands that cannot, because they run in a client's sandbox.

A hook runs outside the sandbox, but only before the command, which may submit minutes later and
then wait. So the hook leaves this process behind: one per repository, until no agent is at work.
"""

import os
import sys
import time

from sluice.frontends.agents import live_sessions, queue_state, waits
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.queue.driver.lock import is_running
from sluice.system import driver_wakeup, locks

_POLL_SECS, _SHARED_POLL_SECS = 0.2, 2.0
_RETRY_SECS = 2.0
_GRACE_SECS = 60  # a subagent may be at work in a session that is idle


def ensure(repo: Repository) -> None:
    if not locks.is_held(_lock_path(repo)):
        from sluice.git.process import environment
        from sluice.system.processes import spawn_detached

        spawn_detached([sys.executable, "-P", "-m", __name__], repo.common_dir, environment())


def serve(repo: Repository) -> None:
    # Check again after releasing the lock: a hook that just saw it held has started no successor.
    while _is_needed(repo) and (lock := _acquire(repo)) is not None:
        pause = _SHARED_POLL_SECS if queue_state.is_shared() else _POLL_SECS
        while _is_needed(repo):
            for _ in range(round(_RETRY_SECS / pause)):
                if not is_running(repo) and _has_work(repo):
                    driver_wakeup.wake_driver(repo.common_dir)
                    time.sleep(_RETRY_SECS)
                time.sleep(pause)
        os.close(lock)


def _acquire(repo: Repository) -> int | None:
    """A hook holds the lock for an instant while it tests it, so try twice."""
    if (lock := locks.acquire(_lock_path(repo))) is None:
        time.sleep(_POLL_SECS)
        return locks.acquire(_lock_path(repo))
    return lock


def _is_needed(repo: Repository) -> bool:
    now = time.time()
    pending = waits.read_pending(repo, now)
    return any(
        live_sessions.activity(row, pending, now) != "idle" or now - row.last_heard < _GRACE_SECS
        for row in live_sessions.rows(repo, now)
    )


def _has_work(repo: Repository) -> bool:
    try:
        return queue_state.read(repo, session=None).needs_driver
    except Exception:
        return False  # the store may answer next time


def _lock_path(repo: Repository) -> str:
    return os.path.join(repo.state_dir, "porter.lock")


if __name__ == "__main__":
    serve(repository.find())
