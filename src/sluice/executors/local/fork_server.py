"""Forks a supervisor for each run that the driver hands over.

Starting Python and importing the supervisor would cost more than a short run does, so it is done
once. The driver cannot fork them itself: it has SQLite open, and perhaps a thread.

It also replaces a driver that is killed. No other process may be left to notice that.
"""

import gc
import os
import select
import signal
import socket
import time

from sluice.executors.local import supervisor
from sluice.executors.local.launcher import MESSAGE_BYTES, RESTARTS
from sluice.git.repository import Repository
from sluice.runners.protocol import load_log_parser, load_task_runner
from sluice.system.driver_wakeup import wake_driver

_QUIET_SECS = 0.1
_MAX_RESTARTS, _HEALTHY_SECS = 3, 60.0


def serve(common_dir: str) -> None:
    """Take runs from standard input, until the driver goes away."""
    began = time.monotonic()
    load_task_runner("tasks")
    load_log_parser("tasks")
    _import_ahead("ctypes")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a supervisor
    with socket.socket(fileno=os.dup(0)) as driver:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        while True:
            message, descriptors, _, _ = socket.recv_fds(driver, MESSAGE_BYTES, 3)
            if not message:
                _replace_killed_driver(common_dir, time.monotonic() - began)
            if not descriptors:
                return
            if rest := MESSAGE_BYTES - len(message):
                message += driver.recv(rest, socket.MSG_WAITALL)
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
            # Only a cancellation needs it, so it must not take a core from a short first run.
            if not select.select([driver], [], [], _QUIET_SECS)[0]:
                _import_ahead("psutil")
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    run_dir = os.fsdecode(message.rstrip(b"\0"))
    supervisor.main(Repository.whole(common_dir), run_dir, supervisor.Handles(*descriptors))


def _replace_killed_driver(common_dir: str, lived: float) -> None:
    """Only a few times in a row, since whatever killed it may do so again."""
    restarts = int(os.environ.get(RESTARTS, 0)) if lived < _HEALTHY_SECS else 0
    if restarts < _MAX_RESTARTS:
        os.environ[RESTARTS] = str(restarts + 1)
        time.sleep(0.5)  # until the kernel has closed all of its files
        wake_driver(common_dir)


def _import_ahead(*modules: str) -> None:
    for module in modules:
        __import__(module)
    gc.freeze()  # or a child's first collection would copy every page that it shares
