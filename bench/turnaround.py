"""On 100,000 files: from one run's last task to the next run's first, beside what git needs."""

import statistics
import sys

from rig import Project, Sluice, filled, scratch, timed

from tests.policies import lines, states, submit_together


def main(files=100_000, count=8):
    with scratch() as folder:
        clock = f"perl -MTime::HiRes=time -E 'say time' >> {folder}/times"
        project = filled(folder / "repo", files)
        Sluice(project, f"{clock}; sleep 1.5; {clock}", "parallel = 1\nbatch = 1")
        for n in range(count):
            project.git("switch", "-q", "-c", f"b{n}", "main")
            project.commit({f"src/d{n}/new.txt": ""})
        for checked_out in (False, True):
            project.git("switch", "-q", *(["main"] if checked_out else ["--detach", "main"]))
            half = [f"b{n}" for n in range(checked_out, count, 2)]
            (folder / "times").write_text("")
            assert set(states(project, submit_together(project, *half))) == {"landed"}
            times = [float(line) for line in lines(folder / "times")]
            gaps = [start - end for end, start in zip(times[1::2], times[2::2], strict=False)]
            needed = git_alone(project, folder / f"plain{checked_out}")
            gap = statistics.median(gaps)
            print(
                f"target {'' if checked_out else 'not '}checked out: {gap * 1000:.0f} ms;"
                f" git checkout and clean {needed * 1000:.0f} ms  {gap / needed:.2f}x"
            )


def git_alone(project, path):
    project.git("worktree", "add", "-q", "--detach", str(path), "main")
    plain = Project(path)

    def move(commit):
        plain.git("checkout", "-q", "--force", "--detach", commit)
        plain.git("clean", "-qffdx")

    return statistics.median([timed(move, f"main~{n % 2}") for n in range(1, 12)][4:])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
