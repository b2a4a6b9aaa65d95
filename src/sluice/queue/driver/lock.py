"""The lock that makes a driver the only one, and the FIFO on which it waits for news."""

import os
import select
import time
from contextlib import suppress

from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.system import driver_wakeup, heartbeat, locks, wakeup

_STEP_DOWN = b"q"


def is_running(repo: Repository) -> bool:
    """Whether a driver is running, or is about to try again. Asking does not wake it."""
    if wakeup.wake(driver_wakeup.address_of(repo.common_dir), b""):
        return True
    # A driver that meets a fault frees the lock between tries. That is no reason to start another.
    is_new = heartbeat.age(repo.state_dir, heartbeat.STARTED) < heartbeat.LONGEST_RETRY
    return is_new and heartbeat.read(repo.state_dir).problem is not None


class DriverLock:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._path = os.path.join(repo.make_state_dir(), heartbeat.LOCK)
        self._address = driver_wakeup.address_of(repo.common_dir)
        self._lock = self._fifo = -1
        self.takeover_requested = False
        """A driver in the foreground has asked to take over."""

    def take(self, foreground: bool) -> bool:
        """A detached driver gives way to any other; one in the foreground takes over from it."""
        began, self.takeover_requested = time.monotonic(), False
        while (lock := locks.acquire(self._path)) is None:
            waited = time.monotonic() - began
            # Another user's driver cannot be reached from here. It finds the work on its timer.
            if not foreground and (wakeup.wake(self._address, b"") or waited > 5.5):
                return False
            if heartbeat.holder(self._repo.state_dir).foreground and waited > 0.5:
                message = "another `sluice run` is already running this queue in the foreground"
                raise SluiceError("already-running", message, ["sluice overview"])
            if foreground:
                wakeup.wake(self._address, _STEP_DOWN)
            time.sleep(0.01)
        self._lock = lock
        with suppress(OSError):  # a full disk must not keep the queue from being looked after
            heartbeat.sign(self._lock, foreground)
        try:
            self._fifo = wakeup.listen(self._address)
        except OSError:
            os.close(self._lock)
            raise
        return True

    @property
    def has_successor(self) -> bool:
        """Another driver has taken the lock since this one released it."""
        return heartbeat.holder(self._repo.state_dir).pid not in (os.getpid(), None)

    @property
    def is_gone(self) -> bool:
        """The state folder was removed, and another driver could now take a new lock."""
        return not os.fstat(self._lock).st_nlink or not os.path.exists(self._path)

    def wait(self, timeout: float, also: list[int]) -> None:
        if not (
            wakeup.leads_to(self._address, self._fifo) or self.is_gone
        ):  # the cache was cleared
            old, self._fifo = self._fifo, wakeup.listen(self._address)
            os.close(old)
        select.select([self._fifo, *also], [], [], timeout)
        with suppress(BlockingIOError):
            self.takeover_requested |= _STEP_DOWN in os.read(self._fifo, 1 << 16)

    def release(self) -> None:
        if wakeup.leads_to(self._address, self._fifo):
            wakeup.remove(self._address)
        os.close(self._fifo)
        os.close(self._lock)
