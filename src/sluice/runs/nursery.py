"""Forks a supervisor for each run that the driver hands over.

Starting Python and importing the supervisor would cost more than a short run does, so it is done
once. The driver cannot fork them itself: it has SQLite open, and perhaps a thread.
"""

import gc
import os
import select
import signal
import socket

from sluice import runners
from sluice.runs import supervisor
from sluice.runs.model import HANDOVER_BYTES

_QUIET_SECS = 0.1


def serve() -> None:
    """Take runs from standard input, until the driver goes away."""
    runners.load("tasks")
    _import_ahead("ctypes", "sluice.runners.planning", "sluice.runners.processes")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a supervisor
    with socket.socket(fileno=os.dup(0)) as driver:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        while True:
            message, descriptors, _, _ = socket.recv_fds(driver, HANDOVER_BYTES, 3)
            if not message:
                return
            if rest := HANDOVER_BYTES - len(message):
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
    supervisor.hold(os.fsdecode(message.rstrip(b"\0")), supervisor.Handles(*descriptors))


def _import_ahead(*modules: str) -> None:
    for module in modules:
        __import__(module)
    gc.freeze()  # or a child's first collection would copy every page that it shares
