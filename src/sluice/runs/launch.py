"""Starts runs, which outlive the driver, and asks after them."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress

from sluice.runs import alive, bell, disk, record, wake
from sluice.runs.folder import CANCEL, ENDING, JOB, RunFolder
from sluice.runs.model import HANDOVER_BYTES, Ending, Job
from sluice.runs.slots import Slot


class Launcher:
    def __init__(self) -> None:
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self) -> None:
        """Have the supervisors' imports done now, ahead of the first run."""
        with suppress(OSError):  # `start` will try again, and has a run to report it to
            self._connect()

    def start(self, run_dir: str, job: Job, slot: Slot) -> None:
        """Hand the job and the slot to a supervisor. Raises OSError if the machine refuses."""
        folder = RunFolder(os.path.abspath(run_dir))
        with ExitStack() as ours:
            ours.callback(slot.release)
            os.makedirs(folder.path, exist_ok=True)
            ours.callback(os.close, lock := alive.claim(folder.path))
            # Open from now on, so that it keeps a request that the supervisor is not up for.
            ours.callback(os.close, cancel := bell.install(folder.file(CANCEL)))
            slot.assign_to(folder.path)
            record.save(folder, JOB, job._asdict())
            with open(folder.log, "ab"):
                self._hand_over(folder.path, [lock, cancel, slot.lock])

    def close(self) -> None:
        if self._nursery:
            (process, line), self._nursery = self._nursery, None
            line.close()
            process.wait()

    def _hand_over(self, run_dir: str, descriptors: list[int]) -> None:
        # A descriptor in a socket's buffer keeps its lock, so the run is never without a holder.
        message = [os.fsencode(run_dir).ljust(HANDOVER_BYTES, b"\0")]
        try:
            socket.send_fds(self._connect(), message, descriptors)
        except ConnectionError:
            self.close()
            socket.send_fds(self._connect(), message, descriptors)

    def _connect(self) -> socket.socket:
        if self._nursery is None:
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    wake.command("supervise"),
                    cwd="/",
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            self._nursery = process, ours
        return self._nursery[1]


def is_alive(run_dir: str) -> bool:
    return alive.is_alive(run_dir)


def cancel(run_dir: str) -> None:
    """Ask a run to stop. It has done so when it is no longer alive."""
    bell.ring(os.path.join(run_dir, CANCEL))


def clear_up(run_dir: str) -> Ending:
    """How a run that is not alive ended. Whatever it left running is gone on return."""
    folder = RunFolder(os.path.abspath(run_dir))
    bell.remove(folder.file(CANCEL))
    if ending := folder.ending():
        return ending

    from sluice.runs import checkouts

    if job := folder.job():
        checkouts.recover(job.common_dir)
    full = disk.shortage(os.path.dirname(folder.path))
    reason = full or "its supervisor was killed, or the machine restarted"
    secs = max((outcome.began + outcome.secs for outcome in folder.outcomes()), default=0.0)
    ending = Ending("lost", reason, secs)
    with suppress(OSError):
        record.save(folder, ENDING, ending._asdict())
    return ending
