"""The driver's post: the lock that makes it the only one, and the bell that wakes it."""

import fcntl
import os
import select
import time
from contextlib import suppress

from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.system import driver_wakeup, heartbeat, wakeup

_STEP_DOWN = b"q"


def is_running(repo: Repository) -> bool:
    """Whether there is no call to start a driver. Unlike a ring, asking does not wake one."""
    if wakeup.wake(driver_wakeup.address_of(repo.common_dir), b""):
        return True
    # A driver leaves its post between tries. Those who poll must not start one at every look.
    is_new = heartbeat.age(repo.state_dir, heartbeat.STARTED) < heartbeat.LONGEST_RETRY
    return is_new and heartbeat.read(repo.state_dir).problem is not None


class DriverLock:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._path = os.path.join(repo.make_state_dir(), heartbeat.LOCK)
        self._bell = driver_wakeup.address_of(repo.common_dir)
        self._lock = self._fifo = -1
        self.takeover_requested = False
        """A driver in the foreground has asked to take over."""

    def take(self, foreground: bool) -> bool:
        """A detached driver gives way to any other; one in the foreground takes over from it."""
        self._lock = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        patience, self.takeover_requested = time.monotonic() + 0.5, False
        while not self._try_lock():
            # Another user's driver cannot be heard from here, and finds the work on its timer.
            if not foreground and (wakeup.wake(self._bell, b"") or time.monotonic() > patience + 5):
                os.close(self._lock)
                return False
            if heartbeat.holder(self._repo.state_dir).foreground and time.monotonic() > patience:
                os.close(self._lock)
                message = "another `sluice run` is already running this queue in the foreground"
                raise SluiceError("already-running", message, ["sluice overview"])
            if foreground:
                wakeup.wake(self._bell, _STEP_DOWN)
            time.sleep(0.01)
        with suppress(OSError):  # a full disk must not keep the queue from being looked after
            heartbeat.sign(self._lock, foreground)
        try:
            self._fifo = wakeup.listen(self._bell)
        except OSError:
            os.close(self._lock)
            raise
        return True

    @property
    def has_successor(self) -> bool:
        """Another driver has taken the post since this one left it."""
        return heartbeat.holder(self._repo.state_dir).pid not in (os.getpid(), None)

    @property
    def is_gone(self) -> bool:
        """The state folder was removed, and another driver could now take a new lock."""
        return not os.fstat(self._lock).st_nlink or not os.path.exists(self._path)

    def wait(self, timeout: float, also: list[int]) -> None:
        if not (wakeup.leads_to(self._bell, self._fifo) or self.is_gone):  # the cache was cleared
            old, self._fifo = self._fifo, wakeup.listen(self._bell)
            os.close(old)
        select.select([self._fifo, *also], [], [], timeout)
        with suppress(BlockingIOError):
            self.takeover_requested |= _STEP_DOWN in os.read(self._fifo, 1 << 16)

    def release(self) -> None:
        if wakeup.leads_to(self._bell, self._fifo):
            wakeup.remove(self._bell)
        os.close(self._fifo)
        os.close(self._lock)

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
