"""Supervises one run: enforces its timeout, and frees its slot once its processes are gone."""

import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from typing import NamedTuple, NoReturn

from sluice.executors.folder import CANCEL, ENDING, RunFolder
from sluice.executors.local import checkouts, slots
from sluice.executors.local.checkouts import Checkout
from sluice.executors.local.job import JobRunner, redirect_output
from sluice.executors.local.job_monitor import HALT, HALT_FOR_TIMEOUT, JobMonitor
from sluice.executors.local.recorder import Recorder, earliest_start, is_decided, still_running
from sluice.executors.log_times import LogTimes
from sluice.git.repository import Repository
from sluice.model import durations
from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult
from sluice.runners.protocol import NoVerdict
from sluice.system import disk, process_tree, wakeup
from sluice.system.driver_wakeup import wake_driver
from sluice.system.process_tree import ProcessTree

TICK = 0.1
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_HALT_SECS = 2.0


class Handles(NamedTuple):
    """The descriptors that the driver hands over."""

    alive: int
    cancel: int
    slot: int


def main(repo: Repository, run_dir: str, handles: Handles) -> None:
    adopts = process_tree.adopt_orphans()
    for descriptor in handles:
        os.set_inheritable(descriptor, False)
    folder = RunFolder(run_dir)
    if not (job := folder.job()):
        return
    try:
        redirect_output(folder.log)
        ending = _Supervisor(repo, folder, job, handles, adopts).supervise()
    except OSError as error:
        ending = Ending("lost", str(error))
    slots.give_back(folder.path, handles.slot, repo.common_dir)
    with suppress(OSError):  # with no ending, the run counts as lost
        folder.save(ENDING, ending._asdict())
    wakeup.remove(folder.file(CANCEL))
    os.close(handles.alive)
    if os.path.isdir(folder.path):
        wake_driver(repo.common_dir)


class _Supervisor:
    def __init__(
        self, repo: Repository, folder: RunFolder, job: Job, handles: Handles, adopts: bool
    ) -> None:
        self._folder, self._job, self._handles, self._adopts = folder, job, handles, adopts
        self._repo, self._began = repo, time.monotonic()
        self._log_times = LogTimes(folder.path)
        self._exit_code: int | None = None

    def supervise(self) -> Ending:
        checkout = checkouts.claim(self._repo.common_dir)
        all_ended = False
        try:
            processes = checkout.register_run()._replace(parent=os.getpid(), adopted=self._adopts)
            signals = _listen_for_signals()
            channel = self._fork(checkout, processes)
            stop = self._wait(signals)
            stopped_at = self._age()
            if stop:
                timed_out = stop.how == "timeout"
                self._halt(channel, HALT_FOR_TIMEOUT if timed_out else HALT)
                if timed_out and (full := disk.shortage(checkout.root, self._folder.path)):
                    stop = Ending("lost", full)
            # A task that prints endlessly would fill the disk during the grace period.
            grace = 0 if self._log_length() > self._job.log_limit else process_tree.GRACE
            all_ended = processes.end(grace, self._tick)
            self._reap()
        finally:
            checkout.release(all_ended)
        ending = self._conclude(stop or Ending("lost", self._why_job_ended(channel)), stopped_at)
        self._log_times.observe(self._log_length(), time.monotonic(), time.time(), last=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ending._replace(secs=self._age(), cpu_secs=usage.ru_utime + usage.ru_stime)

    def _age(self) -> float:
        return time.monotonic() - self._began

    def _log_length(self) -> int:
        return os.fstat(1).st_size

    def _fork(self, checkout: Checkout, processes: ProcessTree) -> socket.socket:
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            ours.close()
            self._run_job(checkout, processes, theirs)
        theirs.close()
        self._job_pid = pid
        return ours

    def _run_job(
        self, checkout: Checkout, processes: ProcessTree, channel: socket.socket
    ) -> NoReturn:
        def release_run() -> None:
            del os.environ[process_tree.MARKER]
            for lock in (checkout.lock, self._handles.slot, self._handles.alive):
                os.close(lock)
            wake_driver(self._repo.common_dir)

        monitor = JobMonitor(self._folder, channel, processes, release_run)
        try:
            os.setsid()
            _reset_signals()
            os.environ[process_tree.MARKER] = processes.token
            monitor.start()
            recorder = Recorder(self._folder, self._repo.common_dir, monitor, self._age)
            JobRunner(self._repo, self._job, checkout, recorder).run()
        except (NoVerdict, OSError) as error:
            channel.sendall(str(error)[:1000].encode(errors="backslashreplace"))
        except BaseException as error:
            import traceback

            channel.sendall(f"a fault in sluice: {error!a}"[:1000].encode())
            traceback.print_exc()
        finally:
            monitor.finish()
            os._exit(0)

    def _wait(self, signals: int) -> Ending | None:
        """Until the job exits, or there is a reason to stop it."""
        job = self._job
        while True:
            pause = max(0, min(TICK, job.timeout - self._age()))
            ready = select.select([signals, self._handles.cancel], [], [], pause)[0]
            caught = os.read(signals, 4096) if signals in ready else b""
            self._tick()
            if self._exit_code is not None:
                return None
            if self._handles.cancel in ready:
                return Ending("cancelled")
            if any(number in caught for number in _STOP_SIGNALS):
                return Ending("lost", "the run was stopped from outside")
            if self._age() >= job.timeout:
                return Ending("timeout", f"timed out after {durations.limit(job.timeout)}")
            if self._log_length() > job.log_limit:
                return Ending("timeout", f"printed more than {job.log_limit / 2**20:g} MiB")
            if self._age() > 3 * TICK:
                __import__("psutil")  # now, so that a cancellation need not wait for it

    def _tick(self) -> bool:
        self._log_times.observe(self._log_length(), time.monotonic(), time.time())
        return self._reap()

    def _reap(self) -> bool:
        """Collect the children that have exited, and tell whether any other is left."""
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._job_pid and self._exit_code is None:
                    self._exit_code = os.waitstatus_to_exitcode(child[1])
            return True
        return False

    def _halt(self, channel: socket.socket, message: bytes) -> None:
        """Make sure that the job records no failure that our own signals cause."""
        with suppress(OSError):
            channel.sendall(message)
            if select.select([channel], [], [], _HALT_SECS)[0]:
                return
        os.kill(self._job_pid, signal.SIGKILL)  # not reaped yet, so the id is still its own

    def _why_job_ended(self, channel: socket.socket) -> str:
        if self._exit_code and self._exit_code < 0:
            return f"the job was killed by signal {-self._exit_code}"
        message = b""
        with suppress(OSError):
            message = channel.recv(8192, socket.MSG_DONTWAIT)
        return message.decode(errors="replace") or "the runner gave no result for some tasks"

    def _conclude(self, stop: Ending, stopped_at: float) -> Ending:
        folder = self._folder
        plan, results = folder.plan(), folder.results()
        if is_decided(plan, results):
            return Ending("finished")
        with suppress(OSError):
            folder.say(stop.reason or stop.how)
        if stop.how == "timeout":
            ends = {result.task: result.ended for result in results}
            for task in still_running(plan, results, folder.log_cursor().marks):
                began = earliest_start(plan, task, ends)
                result = TaskResult(task, "failed", began, stopped_at - began, timed_out=True)
                folder.add_result(result)
        return stop


def _listen_for_signals() -> int:
    """A descriptor from which to read the number of each signal that matters."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *_STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return readable


def _reset_signals() -> None:
    """The driver's shell may have ignored some, and checks would inherit that."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGQUIT, *_STOP_SIGNALS):
        signal.signal(number, signal.SIG_DFL)
