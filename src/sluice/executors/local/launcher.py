"""Hands runs over to the fork server. The driver loads this first, so it imports little."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from sluice.system import driver_wakeup, processes

if TYPE_CHECKING:
    from sluice.executors.local.slots import Slot
    from sluice.model.jobs import Job

MESSAGE_BYTES = 4096
"""A message is the path of a run's folder, padded to this length. An empty path means exit."""
RESTARTS = "SLUICE_DRIVER_RESTARTS"
"""The variable that tells a driver how many were killed in a row before it."""


class Launcher:
    def __init__(self, common_dir: str) -> None:
        self.common_dir = common_dir
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self) -> None:
        """Start the fork server now, so that it is ready for the first run."""
        with suppress(OSError):  # `start` will try again, and has a run to report it to
            self._connect()

    def start(self, run_dir: str, job: "Job", slot: "Slot") -> None:
        """Hand the job and the slot to a supervisor. Raises OSError if the machine refuses."""
        from sluice.executors.folder import CANCEL, JOB, RunFolder
        from sluice.executors.local import alive
        from sluice.system import wakeup

        folder = RunFolder(os.path.abspath(run_dir))
        with ExitStack() as ours:
            os.makedirs(folder.path, exist_ok=True)
            ours.callback(os.close, lock := alive.claim(folder.path))
            # Open from now on, so that it keeps a request that comes before the supervisor is up.
            ours.callback(os.close, cancel := wakeup.listen(folder.file(CANCEL)))
            slot.assign_to(folder.path)
            folder.save(JOB, job._asdict())
            with open(folder.log, "ab"):
                self._hand_over(folder.path, [lock, cancel, slot.lock])

    def close(self) -> None:
        if self._server:
            (process, connection), self._server = self._server, None
            with connection, suppress(OSError):
                connection.sendall(bytes(MESSAGE_BYTES))
            process.wait()

    def _hand_over(self, run_dir: str, descriptors: list[int]) -> None:
        # A descriptor in a socket's buffer keeps its lock, so the run is never without a holder.
        message = [os.fsencode(run_dir).ljust(MESSAGE_BYTES, b"\0")]
        try:
            socket.send_fds(self._connect(), message, descriptors)
        except ConnectionError:
            self.close()
            socket.send_fds(self._connect(), message, descriptors)

    def _connect(self) -> socket.socket:
        if self._server is None:
            ours, theirs = socket.socketpair()
            with theirs:
                command = driver_wakeup.command("supervise", self.common_dir)
                self._server = processes.spawn_detached(command, stdin=theirs.fileno()), ours
        return self._server[1]
