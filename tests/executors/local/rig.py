"""Stands where the driver does: starts real runs and listens for their news."""

import json
import os
import select
import time
from pathlib import Path

import psutil

from sluice.executors.folder import RunFolder
from sluice.executors.local import launcher
from sluice.executors.local.executor import LocalExecutor
from sluice.model.jobs import Job
from sluice.system import driver_wakeup, wakeup


def command(shell, **settings):
    """A policy with one check."""
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    return f"[tests]\ncommand = {json.dumps(shell)}\n" + "".join(lines)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Run(RunFolder):
    @property
    def id(self):
        return int(Path(self.path).name)

    @property
    def text(self):
        return Path(self.log).read_text(errors="replace")

    @property
    def states(self):
        return {o.task: "timed out" if o.timed_out else o.state for o in self.results()}


class Rig:
    def __init__(self, project, folder):
        self.project, self._folder, self._count = project, folder, 0
        self.common_dir = str(project.path / ".git")
        self.launcher = launcher.Launcher(self.common_dir)
        self.executor = LocalExecutor(self.launcher, lambda run: str(folder / str(run)))
        Path(self.common_dir, "sluice").mkdir(exist_ok=True)
        self.news = wakeup.listen(driver_wakeup.address_of(self.common_dir))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.launcher.close()
        os.close(self.news)

    def start(self, policy, timeout=120, commit=None, **fields):
        self._count += 1
        run = Run(str(self._folder / str(self._count)))
        job = Job(commit or self.project.tip("HEAD"), None, policy, timeout)
        self.executor.free_slots(4, wanted=False)
        assert self.executor.start(run.id, job._replace(**fields), False, lambda: None)
        return run

    def finish(self, run):
        deadline = time.monotonic() + 60
        while not (ending := self.executor.poll(run.id, 0, ()).ending):
            assert time.monotonic() < deadline, run.text
            if select.select([self.news], [], [], 0.05)[0]:
                os.read(self.news, 4096)
        return ending

    def run(self, policy, **fields):
        run = self.start(policy, **fields)
        self.finish(run)
        return run
