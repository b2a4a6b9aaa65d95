"""The real command, with real git and sleeping checks, beside its simulated time."""

import subprocess
import sys
import time
from statistics import geometric_mean, mean

import simulator
from rig import Project, live_in, scratch
from scheduling import sluice as planner

from sluice.git import repository
from sluice.store import opening, submissions
from tests.policies import policy
from tests.project import eventually

GATE = 4.0
MOST = 40
"""Of a steady stream's submissions, to keep a trial to about a minute."""


def real(work):
    """Mean time to land, in gate lengths."""
    with scratch(slots=simulator.SLOTS) as folder:
        lengths = enumerate(simulator.TASK_LENGTHS)
        tasks = {
            f"t{n}": f"sleep {length * GATE:.2f}; ! ls breaks-{n}-* 2>&1" for n, length in lengths
        }
        project = Project.create(folder / "repo").policy(policy("jobs = 1", **tasks))
        project.branch("warm-up").sluice("submit")
        for n, submission in enumerate(work):
            project.branch(f"b{n}", {f"breaks-{submission.breaks}-{n}": ""})
        # What arrives at once in the simulator is queued behind a pause, and timed from the resume.
        if at_once := work[-1].arrives == 0:
            project.sluice("pause")
        began, submitters = time.time(), []
        for n, submission in enumerate(work):
            time.sleep(max(0, began + submission.arrives * GATE - time.time()))
            submitters.append(
                project.spawn("submit", f"b{n}", "--no-wait", stdout=subprocess.DEVNULL)
            )
            if at_once:
                submitters[-1].wait()
        if at_once:
            began = time.time()
            project.sluice("resume")
        assert not any(submitter.wait() for submitter in submitters)
        eventually(lambda: time.sleep(0.5) or not live_in(project), timeout=300)
        with opening.for_reading(repository.find(project.path)) as db:
            ended = [submissions.newest_of(db, f"b{n}") for n in range(len(work))]
    pairs = list(zip(ended, work, strict=True))
    assert all(s.state == ("landed" if w.breaks is None else "failed") for s, w in pairs)
    return mean((s.ended - began) / GATE - w.arrives for s, w in pairs if w.breaks is None)


def main(seeds=3):
    ratios = []
    for title, (count, rate, broken) in simulator.WORKLOADS.items():
        works = [simulator.workload(min(count, MOST), rate, broken, seed) for seed in range(seeds)]
        simulated = mean(simulator.simulate(work, planner).time_to_land for work in works)
        measured = mean(map(real, works))
        ratios.append(measured / simulated)
        print(
            f"{title:24} simulated {simulated:.2f}  real {measured:.2f}  {ratios[-1] - 1:+.0%}",
            flush=True,
        )
    print(f"{'geometric mean':24} {geometric_mean(ratios) - 1:+.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
