"""`submit --no-wait` on 2,000 files while a check is going, beside the same under other versions.

queueing.py [OTHER_SLUICE ...]
"""

import statistics
import subprocess
import sys
import time

from rig import filled, scratch, timed

from tests.policies import policy
from tests.project import SLUICE

ROUNDS = 30


def submit(program, worktree):
    subprocess.run(
        [program, "submit", "--no-wait"], cwd=worktree.path, check=True, capture_output=True
    )


def main(*others):
    with scratch(slots=len(others) + 1) as folder:
        rules = policy(main="parallel = 1", test="sleep 1000")
        projects = {
            program: filled(folder / f"repo{count}", 2000).policy(rules)
            for count, program in enumerate((*others, SLUICE))
        }
        times = {program: [] for program in projects}
        for turn in range(ROUNDS + 1):
            for program, project in projects.items():
                worktree = project.branch(f"b{turn}")
                time.sleep(0.2)  # for the last one's round to end
                times[program].append(timed(submit, program, worktree))
        for program, each in times.items():
            print(f"{statistics.median(each[1:]) * 1000:6.1f} ms  {program}")


if __name__ == "__main__":
    main(*sys.argv[1:])
