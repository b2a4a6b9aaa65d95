"""`status` when the history is long, the queue is long, the plan is large and the log is huge."""

import os
import subprocess
import sys
import time

from rig import Project, medians, quiet, scratch

from sluice.git import repository
from sluice.model.records import Submission
from sluice.store import opening, submissions
from tests.policies import policy
from tests.project import SLUICE, Barrier

LINE = "a line of output of about the length that a test runner prints, with a time: 12 ms"
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
unit = 1024 if sys.platform == "darwin" else 1
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit / 1024)
"""


def used(path, past=0, queued=0):
    project = Project.create(path).policy(policy(unit="true"))
    project.branch("first").sluice("submit")
    project.sluice("pause")
    with opening.for_writing(repository.find(project.path)) as db, db.writing():
        for n in range(2, past + queued + 2):
            row = Submission(n, "main", f"b{n}", f"{n:040}", "agent", "host", time.time())
            if n < past + 2:
                row = row._replace(state="landed", ended=time.time(), landed_on="a", landed_as="b")
            submissions.TABLE.insert(db, row)
    return project


def logging(path, tasks, megabytes):
    """A project whose run has printed that much, with one task still going."""
    barrier = Barrier(path.parent, path.name)
    noisy = f"yes '{LINE}' | head -c {megabytes}000000; {barrier.shell}"
    rest = {f"task{n}": "echo done" for n in range(tasks - 1)}
    project = Project.create(path).policy(policy(**rest, noisy={"run": noisy, "after": [*rest]}))
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    assert os.path.getsize(project.path / ".git/sluice/runs/1/out.log") > megabytes * 10**6
    assert f"{tasks - 1}/{tasks} tasks · running noisy" in project.sluice("status").stdout
    return project


def main():
    with scratch(slots=4) as folder:
        cases = {
            "idle": used(folder / "idle"),
            "100,000 past submissions": used(folder / "past", past=100_000),
            "1,000,000 past submissions": used(folder / "older", past=1_000_000),
            "200 queued": used(folder / "queued", queued=200),
            "2,000 queued": used(folder / "crowded", queued=2000),
        }
        quiet()
        cases["a 200 MB log"] = logging(folder / "log", 1, 200)
        cases["500 tasks and a 200 MB log"] = logging(folder / "plan", 500, 200)
        times = medians([lambda p=project: p.sluice("status") for project in cases.values()], 30)
        for (name, project), secs in zip(cases.items(), times, strict=True):
            measure = [sys.executable, "-c", _MEASURE, SLUICE, "status"]
            memory = float(subprocess.check_output(measure, cwd=project.path))
            print(f"{name:30}{secs * 1000:5.0f} ms  {secs / times[0]:.2f}x idle  {memory:.0f} MB")


if __name__ == "__main__":
    main()
