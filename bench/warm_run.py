"""A warm run of a compiled project that you give, beside the same under another sluice.

    warm_run.py OTHER_SLUICE CLONE FILE

Each writes its own policy. Branches add a comment to FILE, or add only a text file.
"""

import statistics
import subprocess
import sys

from rig import quiet, scratch, timed
from setup_cost import ROUNDS, cloned

from tests.project import SLUICE


def call(program, project, *args):
    subprocess.run([program, *args], cwd=project.path, check=True, capture_output=True)


def main(other, source, file):
    with scratch() as folder:
        projects = {
            program: cloned(source, folder / name)
            for name, program in [("a", other), ("b", SLUICE)]
        }
        for program, project in projects.items():
            call(program, project, "init", *["--no-trial"] * (program == SLUICE))
            project.commit({})
        for change in ("source", "text"):
            times = {program: [] for program in projects}
            for count in range(ROUNDS + 1):
                for program, project in projects.items():
                    edit = {file: f"// {count}\n{(project.path / file).read_text()}"}
                    branch = project.branch(
                        f"{change}{count}", edit if change == "source" else None
                    )
                    times[program].append(timed(call, program, branch, "submit"))
                    quiet()
            theirs, ours = (statistics.median(each[1:]) for each in times.values())
            print(f"a {change} file: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
