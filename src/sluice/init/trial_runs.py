"""Runs a policy on a target's tip as the queue would, but outside the queue and its store."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryDirectory

from sluice import host, targets
from sluice.executors.local.executor import LocalExecutor
from sluice.git.repository import Repository
from sluice.runs import bell, wake
from sluice.runs.folder import RunFolder
from sluice.runs.launch import Launcher
from sluice.runs.model import Job
from sluice.store.records import Run, Submission
from sluice.views.branch import Combination, Standing
from sluice.views.estimates import Estimate
from sluice.views.progress import Follower

Show = Callable[[Standing], None]
_POLL_SECS = 0.05


class Runs:
    def __init__(
        self, repo: Repository, target: str, launcher: Launcher, scratch: str, show: Show
    ) -> None:
        self._scratch, self._show = scratch, show
        self._executor = LocalExecutor(launcher, self._run_dir)
        # Views draw a `sluice check` of the target by itself in the same way.
        self._check = Submission(-1, target, target, "", "", host.name(), time.time(), kind="check")
        self._next_look = time.monotonic() + 0.5
        self._count = 0
        self.log = os.path.join(repo.state_dir, "trial.log")
        """The output of all the runs."""

    def run(self, job: Job) -> RunFolder:
        """Waits for the run's end. If the wait is interrupted, it stops the run first."""
        self._count += 1
        executor, run, folder = self._executor, self._count, RunFolder(self._run_dir(self._count))
        waiting = Standing(self._check._replace(why="other runs hold all of this host's slots"))
        follower, limit = Follower(folder.path), host.settings().max_runs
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

    def _pause(self, standing: Callable[[], Standing]) -> None:
        time.sleep(_POLL_SECS)
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + 1
            self._show(standing())

    def _testing(self, job: Job, follower: Follower, age: float) -> Standing:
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
        going = Combination(run, (), follower.folder.path, follower.look(), Estimate(), age, {})
        return Standing(check, combination=going)


@contextmanager
def runs(repo: Repository, target: str, show: Show) -> Iterator[Runs]:
    repo.make_state_dir()
    with ExitStack() as stack:
        # A run that ends starts a driver unless someone is listening, and there is no queue yet.
        news = wake.bell_of(repo.common_dir)
        if targets.trouble(repo, target) and not bell.ring(news, b""):
            stack.callback(os.close, bell.install(news))
        stack.callback((launcher := Launcher(repo.common_dir)).close)
        scratch = stack.enter_context(TemporaryDirectory(prefix="trial-", dir=repo.state_dir))
        yield Runs(repo, target, launcher, scratch, show)
