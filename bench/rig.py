"""What the benchmarks share: a scratch home, repositories of a given size, and timing."""

import compileall
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from sluice.git import repository
from sluice.store import opening, submissions
from tests.fleet import REMOTE, publish
from tests.policies import policy
from tests.project import (
    ROOT,
    TOOLS,
    Project,
    eventually,
    isolate,
    processes_under,
    stop_processes_under,
)

__all__ = ["ROOT", "TOOLS", "Project", "publish"]


@contextlib.contextmanager
def scratch(slots=None):
    """A folder, with a home in it that every process started inside gets."""
    compileall.compile_dir(ROOT / "src", quiet=1)
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="sluice-bench-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve() / "home"
        env = isolate(home)
        os.environ.clear()
        os.environ.update(env)
        if slots:
            (home / ".config/sluice").mkdir(parents=True)
            (home / ".config/sluice/config.toml").write_text(f"[runs]\nmax = {slots}\n")
        try:
            yield home.parent
        finally:
            stop_processes_under(home)
            os.environ.clear()
            os.environ.update(before)


def quiet():
    """Wait until the last driver has gone, so that the next command starts cold."""
    eventually(lambda: not processes_under(Path.home()))


def filled(path, files):
    project = Project.create(path)
    project.git("config", "gc.auto", "0")  # or it would start in the middle of a measurement
    project.commit({f"src/d{n // 50}/f{n}.txt": f"file {n}\n" * 20 for n in range(files)})
    project.git("gc", "-q")
    return project


class Sluice:
    """The same few moves as `peer.Mergetrain`."""

    def __init__(self, project, check, main="", remote=False, tests=""):
        self.project = project.policy(policy(tests, main + "\n" + REMOTE * remote, test=check))
        self.truth = publish(project) if remote else project

    def submit(self, worktree, branch):
        worktree.sluice("submit", "--no-wait")

    def drain(self):
        while live := live_in(self.project):
            self.project.sluice("wait", live[-1].number, code=None)

    def land(self, worktree, branch):
        worktree.sluice("submit")

    def time_to_land(self, count):
        """The mean over those of the latest `count` submissions that landed."""
        with opening.for_reading(repository.find(self.project.path)) as db:
            ended = submissions.outcomes(db, "main", count)
        return statistics.mean(s.ended - s.submitted for s in ended if s.state == "landed")

    def status(self):
        return json.loads(self.project.sluice("status", "--json").stdout)


def live_in(project):
    with opening.for_reading(repository.find(project.path)) as db:
        return submissions.live(db)


def timed(action, *args):
    began = time.perf_counter()
    action(*args)
    return time.perf_counter() - began


def medians(actions, rounds):
    """Each action's median time. They take turns, so that noise falls on all alike."""
    times = [[timed(action) for action in actions] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]
