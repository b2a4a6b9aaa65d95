"""Runs a policy on a target's tip as the queue would, but outside the queue and its store."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryDirectory

from sluice.config import host_settings
from sluice.executors.folder import RunFolder
from sluice.executors.local.executor import LocalExecutor
from sluice.executors.local.launcher import Launcher
from sluice.git import targets
from sluice.git.repository import Repository
from sluice.model.jobs import Job
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.system import driver_wakeup, host, wakeup
from sluice.views.estimates import Estimate
from sluice.views.progress import ProgressReader
from sluice.views.reader import RunView, SubmissionView

ShowProgress = Callable[[SubmissionView], None]
_POLL_SECS = 0.05


class TrialRunner:
    def __init__(
        self, repo: Repository, target: str, launcher: Launcher, scratch: str, show: ShowProgress
    ) -> None:
        self._scratch, self._show = scratch, show
        self._executor = LocalExecutor(launcher, self._run_dir)
        # A made-up `sluice check`, so that the usual progress display can show the trial.
        self._check = Submission(-1, target, target, "", "", host.name(), time.time(), kind="check")
        self._next_tick = time.monotonic() + 0.5
        self._count = 0
        self.log = os.path.join(repo.state_dir, "trial.log")
        """The output of all the runs."""

    def run(self, job: Job) -> RunFolder:
        """Waits for the run's end. If the wait is interrupted, it stops the run first."""
        self._count += 1
        executor, run, folder = self._executor, self._count, RunFolder(self._run_dir(self._count))
        waiting = SubmissionView(
            self._check._replace(why="other runs hold all of this host's slots")
        )
        follower, limit = ProgressReader(folder.path), host_settings.read().max_runs
        with closing(executor):
            while not (
                executor.free_slots(limit, True) and executor.start(run, job, False, lambda: None)
            ):
                self._pause(lambda: waiting)
        began = time.monotonic()
        try:
            while not executor.poll(run, 0.0, ()).ending:
                self._pause(lambda: self._testing(job, follower, time.monotonic() - began))
        finally:
            executor.cancel(run)
            while not executor.poll(run, 0.0, ()).ending:
                time.sleep(_POLL_SECS)
        with (
            open(folder.log, "rb") as new,
            open(self.log, "ab" if self._count > 1 else "wb") as log,
        ):
            shutil.copyfileobj(new, log)
        return folder

    def _run_dir(self, run: int) -> str:
        return os.path.join(self._scratch, str(run))

    def _pause(self, view: Callable[[], SubmissionView]) -> None:
        time.sleep(_POLL_SECS)
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = now + 1
            self._show(view())

    def _testing(self, job: Job, follower: ProgressReader, age: float) -> SubmissionView:
        check = self._check._replace(state="testing")
        run = Run(
            id=self._count,
            target=check.target,
            check=check.number,
            base=job.commit,
            chain=(),
            commit=job.commit,
            key="",
            purpose="control",
            trial=True,
            alone=False,
            timeout=job.timeout,
            length=None,
            host=check.host,
            worker="",
            assigned=time.time() - age,
            started=time.time() - age,
        )
        view = RunView(run, (), follower.folder.path, follower.read(), Estimate(), age, {})
        return SubmissionView(check, run_view=view)


@contextmanager
def open_runner(repo: Repository, target: str, show: ShowProgress) -> Iterator[TrialRunner]:
    repo.make_state_dir()
    with ExitStack() as stack:
        # Listen in the driver's place. Otherwise a run's end would start one, with no queue yet.
        address = driver_wakeup.address_of(repo.common_dir)
        if targets.problem_with(repo, target) and not wakeup.wake(address, b""):
            stack.callback(os.close, wakeup.listen(address))
        launcher = stack.enter_context(closing(Launcher(repo.common_dir)))
        scratch = stack.enter_context(TemporaryDirectory(prefix="trial-", dir=repo.state_dir))
        yield TrialRunner(repo, target, launcher, scratch, show)
