"""What it costs to prepare a checkout whose dependencies are unchanged, on projects that you give.

    setup_cost.py CLONE 'FRESH INSTALL' [CLONE 'FRESH INSTALL' ...]

Each gets the `install` and `setup` that `init` writes. The time is all that comes before the first
task. Beside it is the project's usual install in a fresh clone, from a warm package cache.
"""

import json
import statistics
import subprocess
import sys

from rig import Project, quiet, scratch, timed

from sluice.config import policy
from sluice.executors.folder import RunFolder
from sluice.git import repository
from tests.policies import policy as policy_text
from tests.project import POLICY

ROUNDS = 3


def cloned(source, path):
    subprocess.run(["git", "clone", "-q", source, path], check=True)
    project = Project(path)
    project.git("switch", "-q", "-C", "main")
    project.git("remote", "remove", "origin")
    return project


def measure(folder, source, usual):
    project = cloned(source, folder / "repo")
    rules = policy.parse(project.json("init", "--no-trial")["policy"].encode())
    written = {"install": rules.install, "install_paths": rules.install_paths, "setup": rules.setup}
    tests = "\n".join(f"{key} = {json.dumps(value)}" for key, value in written.items() if value)
    project.write({POLICY: policy_text(tests, test="true")})
    project.git("add", "-f", POLICY)
    project.commit({})
    ours, fresh = [], []
    for count in range(ROUNDS + 1):
        clone = cloned(source, folder / f"fresh{count}")
        options = {"shell": True, "cwd": clone.path, "check": True, "capture_output": True}
        fresh.append(timed(lambda options=options: subprocess.run(usual, **options)))
        project.branch(f"work{count}").sluice("submit")
        quiet()
        ours.append(RunFolder(repository.find(project.path).run_dir(count + 1)).results()[0].secs)
    return ours[0], statistics.median(ours[1:]), statistics.median(fresh[1:])


def main(*arguments):
    for source, usual in zip(arguments[::2], arguments[1::2], strict=True):
        with scratch() as folder:
            first, warm, fresh = measure(folder, source, usual)
        goal = max(1, fresh / 5)
        print(
            f"{source}: fresh install {fresh:.2f} s, first run {first:.2f} s, warm {warm:.2f} s;"
            f" the goal of {goal:.2f} s is {'met' if warm <= goal else 'MISSED'}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
