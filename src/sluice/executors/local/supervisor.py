"""Holds one run: its slot, its checkout and its clock, until its last process is gone."""

import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from typing import NamedTuple, NoReturn

from sluice.executors.folder import CANCEL, ENDING, RunFolder
from sluice.executors.local import checkouts, completion, job_monitor, slots
from sluice.executors.local.job import JobRunner
from sluice.executors.local.recorder import Recorder
from sluice.executors.log_times import LogTimes
from sluice.git.repository import Repository
from sluice.model import durations
from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult
from sluice.runners.protocol import NoVerdict
from sluice.system import disk, process_tree, wakeup
from sluice.system.driver_wakeup import wake_driver

TICK = 0.1
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_HALT_SECS = 2.0


class Handles(NamedTuple):
    """The descriptors that the driver hands over."""

    alive: int
    cancel: int
    slot: int


def hold(repo: Repository, run_dir: str, handles: Handles) -> None:
    adopts = process_tree.adopt_orphans()
    for descriptor in handles:
        os.set_inheritable(descriptor, False)
    folder = RunFolder(run_dir)
    if not (job := folder.job()):
        return
    try:
        _redirect(folder.log)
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


def _redirect(log: str) -> None:
    with open(log, "ab") as output:
        for target in (1, 2):
            os.dup2(output.fileno(), target)


class _Supervisor:
    def __init__(
        self, repo: Repository, folder: RunFolder, job: Job, handles: Handles, adopts: bool
    ) -> None:
        self._folder, self._job, self._handles, self._adopts = folder, job, handles, adopts
        self._repo, self._began = repo, time.monotonic()
        self._notes = LogTimes(folder.path)
        self._pid = 0
        self._exit_code: int | None = None

    def supervise(self) -> Ending:
        checkout = checkouts.claim(self._repo.common_dir)
        vacant = False
        try:
            processes = checkout.occupy()._replace(parent=os.getpid(), adopted=self._adopts)
            signals = _listen_for_signals()
            channel = self._fork(checkout, processes)
            stop = self._wait(signals)
            stopped_at = self._age()
            if stop:
                self._halt(
                    channel,
                    job_monitor.HALT_AND_MARK if stop.how == "timeout" else job_monitor.HALT,
                )
                if stop.how == "timeout" and (
                    full := disk.shortage(checkout.root, self._folder.path)
                ):
                    stop = Ending("lost", full)
            # One that prints without end would fill the disk in its time of grace.
            grace = 0 if self._log_length() > self._job.log_limit else process_tree.GRACE
            vacant = processes.end(grace, self._tend)
            self._reap()
        finally:
            checkout.release(vacant)
        ending = self._conclude(stop or Ending("lost", self._last_words(channel)), stopped_at)
        self._notes.observe(self._log_length(), time.monotonic(), time.time(), last=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ending._replace(secs=self._age(), cpu_secs=usage.ru_utime + usage.ru_stime)

    def _age(self) -> float:
        return time.monotonic() - self._began

    def _log_length(self) -> int:
        return os.fstat(1).st_size

    def _fork(
        self, checkout: checkouts.Checkout, processes: process_tree.ProcessTree
    ) -> socket.socket:
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            ours.close()
            self._be_the_job(checkout, processes, theirs)
        theirs.close()
        self._pid = pid
        return ours

    def _be_the_job(
        self,
        checkout: checkouts.Checkout,
        processes: process_tree.ProcessTree,
        channel: socket.socket,
    ) -> NoReturn:
        def leave() -> None:
            del os.environ[process_tree.MARKER]
            for lock in (checkout.lock, self._handles.slot, self._handles.alive):
                os.close(lock)
            wake_driver(self._repo.common_dir)

        watcher = job_monitor.JobMonitor(self._folder, channel, processes, leave)
        try:
            os.setsid()
            _reset_signals()
            os.environ[process_tree.MARKER] = processes.token
            watcher.start()
            recorder = Recorder(self._folder, self._repo.common_dir, watcher, self._age)
            JobRunner(self._repo, self._job, checkout, recorder).do()
        except (NoVerdict, OSError) as error:
            channel.sendall(str(error)[:1000].encode(errors="backslashreplace"))
        except BaseException as error:
            import traceback

            channel.sendall(f"a fault in sluice: {error!a}"[:1000].encode())
            traceback.print_exc()
        finally:
            watcher.finish()
            os._exit(0)

    def _wait(self, signals: int) -> Ending | None:
        """Until the job exits, or there is a reason to stop it."""
        job = self._job
        while True:
            pause = max(0, min(TICK, job.timeout - self._age()))
            ready = select.select([signals, self._handles.cancel], [], [], pause)[0]
            caught = os.read(signals, 4096) if signals in ready else b""
            self._tend()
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
                __import__("psutil")  # at leisure, so that a cancellation need not wait for it

    def _tend(self) -> bool:
        self._notes.observe(self._log_length(), time.monotonic(), time.time())
        return self._reap()

    def _reap(self) -> bool:
        """Collect the children that have exited, and tell whether any other is left."""
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._pid and self._exit_code is None:
                    self._exit_code = os.waitstatus_to_exitcode(child[1])
            return True
        return False

    def _halt(self, channel: socket.socket, order: bytes) -> None:
        """Make sure that the job records no failure that our own signals cause."""
        with suppress(OSError):
            channel.sendall(order)
            if select.select([channel], [], [], _HALT_SECS)[0]:
                return
        os.kill(self._pid, signal.SIGKILL)  # not reaped yet, so the id is still its own

    def _last_words(self, channel: socket.socket) -> str:
        if self._exit_code and self._exit_code < 0:
            return f"the job was killed by signal {-self._exit_code}"
        said = b""
        with suppress(OSError):
            said = channel.recv(8192, socket.MSG_DONTWAIT)
        return said.decode(errors="replace") or "the runner gave no result for some tasks"

    def _conclude(self, stop: Ending, stopped_at: float) -> Ending:
        folder = self._folder
        plan, results = folder.plan(), folder.results()
        if completion.is_decided(plan, results):
            return Ending("finished")
        with suppress(OSError):
            folder.say(stop.reason or stop.how)
        if stop.how == "timeout":
            ends = {result.task: result.ended for result in results}
            for task in completion.still_going(plan, results, folder.bookmark().marks):
                began = completion.earliest_start(plan, task, ends)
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
    """Checks would inherit whichever were ignored by the shell that started the driver."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGQUIT, *_STOP_SIGNALS):
        signal.signal(number, signal.SIG_DFL)
