"""Starts runs, which outlive the driver, and asks after them."""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress

from sluice.runs import bell, disk, locks, record, wake
from sluice.runs.folder import CANCEL, ENDING, JOB, RunFolder
from sluice.runs.model import HANDOVER_BYTES, Ending, Job
from sluice.runs.slots import Slot

ALIVE = "alive"


class Launcher:
    def __init__(self) -> None:
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def prepare(self) -> None:
        """Have the supervisors' imports done now, ahead of the first run."""
        with suppress(OSError):  # `start` will try again, and has a run to report it to
            self._connect()

    def start(self, run_dir: str, job: Job, slot: Slot) -> None:
        """Hand the job and the slot to a supervisor. If the machine refuses, the run is lost."""
        folder = RunFolder(os.path.abspath(run_dir))
        with ExitStack() as ours:
            ours.callback(slot.release)
            try:
                os.makedirs(folder.path, exist_ok=True)
                alive = locks.acquire(folder.file(ALIVE))
                assert alive is not None, f"{run_dir} is in use"
                ours.callback(os.close, alive)
                # Open from now on, so that it keeps a request that the supervisor is not up for.
                cancel = bell.install(folder.file(CANCEL))
                ours.callback(os.close, cancel)
                slot.assign_to(folder.path)
                record.save(folder, JOB, job._asdict())
                with open(folder.log, "ab"):
                    self._hand_over(folder.path, [alive, cancel, slot.lock])
            except OSError as error:
                _write_lost(folder, f"the run could not be started: {error}")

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
    return locks.is_held(os.path.join(run_dir, ALIVE))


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
    return _write_lost(folder, full or "its supervisor was killed, or the machine restarted")


def _write_lost(folder: RunFolder, reason: str) -> Ending:
    secs = max((outcome.began + outcome.secs for outcome in folder.outcomes()), default=0.0)
    ending = Ending("lost", reason, secs)
    with suppress(OSError):
        record.save(folder, ENDING, ending._asdict())
    return ending
