"""16 branches submitted one after another, beside mergetrain: 2,000 files, the check `sleep 2`."""

import statistics
import sys

import peer
from rig import Sluice, filled, quiet, scratch, timed

from tests.policies import NO_BAD_FILES

CHECK = f"sleep 2; {NO_BAD_FILES}"


def burst(queue, worktrees):
    """Seconds from the first submit to the last outcome, and sluice's mean time to land."""

    def submit_all():
        for branch, worktree in worktrees.items():
            queue.submit(worktree, branch)
        queue.drain()

    quiet()
    secs = timed(submit_all)
    landed = {name.removesuffix(".txt") for name in queue.truth.files()} & worktrees.keys()
    assert landed == {branch for branch in worktrees if not branch.startswith("bad")}, landed
    return secs, queue.time_to_land(len(worktrees)) if isinstance(queue, Sluice) else None


def trial(make, broken):
    with scratch(slots=4) as folder:
        queue = make(filled(folder / "repo", 2000))
        queue.land(queue.project.branch("warm-up"), "warm-up")
        names = [f"{'bad' if place in broken else 'good'}{place}" for place in range(1, 17)]
        return burst(queue, {name: queue.project.branch(name) for name in names})


def main(repeats=3):
    program = peer.install()
    queues = {
        "mergetrain": lambda project: peer.Mergetrain(program, project, CHECK),
        "sluice": lambda project: Sluice(project, CHECK),
        "sluice, remote": lambda project: Sluice(project, CHECK, remote=True),
        "sluice, parallel = 1": lambda project: Sluice(project, CHECK, "parallel = 1"),
        "sluice, parallel = 1, remote": lambda p: Sluice(p, CHECK, "parallel = 1", remote=True),
    }
    for title, broken in (("all sound", ()), ("5th and 12th broken", (5, 12))):
        rounds = [[trial(make, broken) for make in queues.values()] for _ in range(repeats)]
        columns = list(zip(*rounds, strict=True))
        times = [statistics.median(secs for secs, _ in column) for column in columns]
        print(title)
        for name, secs, column in zip(queues, times, columns, strict=True):
            overhead = "" if broken else f"  overhead {(times[0] - 2) / (secs - 2):.2f}x less"
            waits = [wait for _, wait in column if wait]
            wait = f"  {statistics.median(waits):.2f} s to land" if waits else ""
            print(f"  {name:30}{secs:6.2f} s  {times[0] / secs:.2f}x{wait}{overhead}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
