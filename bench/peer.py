"""Drives mergetrain through its command line, to time it beside sluice on the same work."""

import json
import os
import subprocess
import sys
from pathlib import Path

from rig import TOOLS, Project, publish

VERSION = "3.7.1"


def install():
    """It needs Python 3.12 or newer: one on PATH, or one of pyenv's."""
    venv = TOOLS / f"mergetrain-{VERSION}"
    if not (venv / "bin/mergetrain").exists():
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        path = os.pathsep.join(
            [*map(str, pyenv.glob("versions/3.1[2-9]*/bin")), os.environ["PATH"]]
        )
        uv, env = [sys.executable, "-m", "uv", "-q"], {**os.environ, "PATH": path}
        make = ["venv", "--no-project", "--clear", "--python", ">=3.12", venv]
        # Compiled now, so that no timed call pays for it.
        add = ["pip", "install", "--compile-bytecode", "--python", venv, f"mergetrain=={VERSION}"]
        for step in (make, add):
            subprocess.run([*uv, *step], env=env, check=True)
    return venv / "bin/mergetrain"


class Mergetrain:
    """A queue that lands on a bare remote, with the fastest settings that run every gate.

    `batch` processing runs one gate for all that waits, and bisects on failure. `enqueue --auto`
    and `daemon --once` leave out any polling interval and any second gate.
    """

    def __init__(self, program, project: Project, check):
        self.program, self.project = program, project
        settings = {
            "version": 2,
            "project": {"name": "bench"},
            "queue": {"processing": "batch"},
            "gates": [{"name": "test", "run": check}],
        }
        project.commit({".mergetrain.yaml": json.dumps(settings)})  # JSON is YAML too
        self.truth = publish(project)

    def submit(self, worktree, branch):
        self._run(worktree, "enqueue", "--auto", "--task", branch, "--branch", branch)

    def drain(self):
        stuck_at = None
        # A rejected branch and a broken runner both exit 1; the queue tells which.
        while self._run(self.project, "daemon", "--once", check=False).returncode:
            counts = json.loads(self.status())["counts"]
            if not (counts["waiting"] or counts["running"]):
                return
            assert counts != stuck_at, counts
            stuck_at = counts

    def land(self, worktree, branch):
        self.submit(worktree, branch)
        self.drain()

    def status(self):
        return self._run(self.project, "status", "--json").stdout

    def _run(self, where, *args, check=True):
        argv = [self.program, *args]
        return subprocess.run(argv, cwd=where.path, capture_output=True, text=True, check=check)
