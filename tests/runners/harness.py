"""Calls a runner as the job does, in a repository that holds one of the sample workspaces."""

import contextlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sluice.config import policy
from sluice.runners import output, progress
from sluice.runners.protocol import NoVerdict, Workspace, load_task_runner
from tests.project import TOOLS, Project

WORKSPACES = Path(__file__).with_name("workspaces")
EVERY_RUNNER = ("moon2", "moon1", "turbo", "nx")


def tools(*names):
    return pytest.mark.parametrize("tool", names)


def edit_json(repo, name, change):
    change(settings := json.loads((repo.path / name).read_text()))
    return {name: json.dumps(settings)}


def append(repo, name, text):
    return {name: (repo.path / name).read_text() + text}


class Monorepo(Project):
    """`web` uses `api`, which uses `core`."""

    @classmethod
    def of(cls, tool, path):
        repo = cls.create(path)
        repo.runner = tool.rstrip("12")
        repo.modules = TOOLS / tool / "node_modules"
        repo.packages = "" if repo.runner == "moon" else "packages/"
        shutil.copytree(WORKSPACES / repo.runner, path, dirs_exist_ok=True)
        shutil.copy(WORKSPACES / "step.sh", path)
        repo.commit({})
        (path / "node_modules").symlink_to(repo.modules)
        return repo

    def source(self, project, name="lib.txt"):
        return f"{self.packages}{project}/src/{name}"

    def call(self, extra="", **options):
        return Call(self.path, f'[tests]\nrunner = "{self.runner}"\n{extra}', **options)

    def after(self, files, extra="", **options):
        base = self.tip()
        self.commit(files)
        return self.call(extra, base=base, **options)


class Call:
    def __init__(self, root, policy_text, base=None, env=None, **options):
        rules = policy.parse(policy_text.encode())
        cache, env = str(root.parent / "cache"), os.environ | (env or {})
        self.workspace = Workspace(str(root), base, rules, env, cache, **options)
        self.log_path = root.parent / "out.log"
        self.log_path.write_bytes(b"")
        self._runner = load_task_runner(rules.runner)
        with self._logging():
            self.plan = self._runner.plan(self.workspace)
        self.planned = {task.name for task in self.plan.tasks}

    def run(self):
        self.results, self.no_verdict = {}, None
        with self._logging():
            try:
                for result in self._runner.run(self.workspace, self.plan):
                    assert result.task not in self.results
                    self.results[result.task] = result
            except NoVerdict as error:
                self.no_verdict = str(error)
        return self

    @property
    def states(self):
        return {name: result.state for name, result in self.results.items()}

    @property
    def failed(self):
        return {name for name, state in self.states.items() if state == "failed"}

    @property
    def log(self):
        return self.log_path.read_bytes().decode(errors="replace")

    @property
    def marks(self):
        marks = progress.advance(self.plan, self.log_path, progress.LogCursor()).marks
        return {name: mark.state for name, mark in marks.items()}

    def tail(self, task):
        return output.tail(self.plan, self.log_path, task)

    def output(self, task):
        with open(self.log_path, errors="replace", newline="\n") as lines:
            return "".join(output.task_lines(self.plan, task, lines))

    @contextlib.contextmanager
    def _logging(self):
        saved = os.dup(1)
        with open(self.log_path, "ab") as log:
            os.dup2(log.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)


@contextlib.contextmanager
def meanwhile(action, finally_=lambda: None):
    """Act from another thread, while the main one is inside a runner."""
    with ThreadPoolExecutor() as pool:
        future = pool.submit(action)
        future.add_done_callback(lambda _: finally_())
        yield
        future.result()
