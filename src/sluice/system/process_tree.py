"""Finds and ends every process of a run, however it has detached itself."""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.system.processes import GRACE as GRACE

if TYPE_CHECKING:
    from psutil import Process

MARKER = "SLUICE_RUN"
_KILL_TIMEOUT = 10.0
_PR_SET_CHILD_SUBREAPER = 36


class ProcessTree(NamedTuple):
    """Identifies a run's processes without stored PIDs, which can be reused."""

    token: str
    """The value of MARKER in their environment."""
    checkout: str
    since: float
    parent: int | None = None
    """The caller's own PID, if all of its descendants belong to the run."""
    adopted: bool = False
    """`parent` adopts orphans, so its descendants are all of the run's processes."""

    def end(self, grace: float = GRACE, reap: Callable[[], bool] = lambda: True) -> bool:
        """Whether they are all gone. One that is stuck in the kernel, or is root's, may not be.

        `reap` collects the caller's dead children, and tells whether it has any others.
        """
        if not reap() and self.adopted:
            return True
        found = self._find()
        # SIGTERM goes out once: processes that start later are part of their clean-up.
        for number in (signal.SIGTERM, signal.SIGCONT):
            _send(found, number)
        began, pause = time.monotonic(), 0.001
        while found or self.adopted:
            if (waited := time.monotonic() - began) >= grace + _KILL_TIMEOUT:
                return False
            if waited >= grace:
                _send(found, signal.SIGKILL)
            time.sleep(pause)
            pause = min(1.5 * pause, 0.05)
            if not reap() and self.adopted:
                return True
            if not self.adopted or time.monotonic() - began >= grace:
                # A process that forks and exits can be missed by one scan, so scan twice.
                found = self._find(found) or self._find()
        return True

    def _find(self, known: "list[Process] | None" = None) -> "list[Process]":
        """Parents come before their children, so that none sees a child die and carries on."""
        import psutil

        found, children = [], defaultdict(list)
        for pid in psutil.pids():
            # On macOS, psutil raises OSError or SystemError if it cannot read an environment.
            with suppress(psutil.Error, OSError, SystemError):
                process = psutil.Process(pid)
                with process.oneshot():
                    parent, state = process.ppid(), process.status()
                if pid != os.getpid() and state != psutil.STATUS_ZOMBIE:
                    children[parent].append(process)
                    if parent == self.parent or process in (known or ()) or self._belongs(process):
                        found.append(process)
        for process in found:
            found += children.pop(process.pid, [])
        return sorted(set(found), key=lambda p: (p.create_time(), p.pid))

    def _belongs(self, process: "Process") -> bool:
        if self.adopted:
            return False
        environment = process.environ()
        if MARKER in environment or "HOME" in environment:
            return environment.get(MARKER) == self.token
        # It has cleared its environment, or macOS hides it. A user's own shell has a terminal.
        inside = (process.cwd() + os.sep).startswith(self.checkout + os.sep)
        # Linux rounds the time of its boot, and so of each process's start, down to a second.
        return inside and process.create_time() > self.since - 2 and not process.terminal()


def adopt_orphans() -> bool:
    """Become the parent of every descendant that loses its own, where the system allows it."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:  # Python can be built without it
        return False
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _send(processes: "list[Process]", number: int) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):  # psutil checks that the id still means the same process
            process.send_signal(number)
