"""A queue under fire, and an audit of its promises that trusts only git and the checks' own log."""

import contextlib
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.policies import NO_BAD_FILES, lines, policy
from tests.project import Project, eventually, processes_under

ROLES = ("submitter", "driver", "supervisor", "runner", "check", "git")


class Arena:
    """A repository whose check writes down each commit that it passes."""

    def __init__(self, folder, pause=0.1, main=""):
        self.folder, self.passed = folder, folder / "passed"
        self.project = Project.create(folder / "repo")
        check = f"sleep {pause}; {NO_BAD_FILES} && git rev-parse HEAD >> {self.passed}"
        self.start = self.project.policy(policy(main=main, unit=check)).tip()
        self._made = 0

    def branches(self, soundness, project=None):
        """A new branch for each of `soundness`, all in one call of git."""
        names, stream = [], ""
        for sound in soundness:
            self._made += 1
            names.append(name := f"{'good' if sound else 'bad'}{self._made}")
            stream += f"commit refs/heads/{name}\ncommitter Test <test@example.com> 0 +0000\n"
            stream += f"data 0\nfrom {self.start}\nM 644 inline {name}\ndata 0\n\n"
        where = (project or self.project).path
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=where, input=stream.encode(), check=True
        )
        return names

    def audit(self, ended, truth=None, outsiders=()):
        """`ended` are the submissions' documents; `truth` is the repository with the target."""
        truth = truth or self.project
        tips = truth.git("rev-list", "--walk-reflogs", "main").split()
        untested = set(tips[: tips.index(self.start)]) - {*lines(self.passed), *outsiders}
        assert not untested, f"the target has been at {untested}, which no check passed"
        trailer = "--format=%(trailers:key=Sluice-Submission,valueonly)"
        landings = Counter(map(int, truth.git("log", "--first-parent", trailer, "main").split()))
        assert landings == Counter(s["number"] for s in ended if s["state"] == "landed")
        assert not [name for name in truth.files() if name.startswith("bad")]
        for submission in ended:
            assert submission["ended"]
            if submission["failure"]:
                assert submission["branch"].startswith("bad"), submission
                assert submission["failure"]["cause"] == "submission", submission

    def assert_tidy(self, home):
        eventually(lambda: not processes_under(home))
        assert self.project.git("status", "--porcelain") == ""
        git_dir = self.project.path / ".git"
        ours = git_dir / "sluice"
        assert not [lock for lock in git_dir.rglob("*.lock") if not lock.is_relative_to(ours)]


def role_of(process):
    words, parent = process.cmdline(), process.parent()
    if "supervise" in words:
        # The process that forks the supervisors counts as one, and has no log open.
        in_a_run = any(file.path.endswith("out.log") for file in parent.open_files())
        return "runner" if in_a_run else "supervisor"
    if "drive" in words:
        return "driver"
    if "submit" in words:
        return "submitter"
    # Killed inside a ref update, git leaves a lock that sluice reports and will not remove.
    if (
        words[:1] == ["git"]
        and "update-ref" not in words
        and "sluice" in " ".join(parent.cmdline())
        and "-c" not in parent.cmdline()
    ):
        return "git"
    return "check" if "-c" in words and "supervise" in parent.cmdline() else None


def kill_one(home, role, rng):
    """Whether there was a process of that role to kill."""
    found = processes_under(home)
    for process in rng.sample(found, len(found)):
        with contextlib.suppress(psutil.Error, AttributeError):
            if role_of(process) == role:
                process.kill()
                return True
    return False


def see_through(project, branch):
    """Do as an agent would: wait, and submit again if the first try never arrived or was lost."""
    ended = [project.json("wait", branch, code=None)]
    if "error" in ended[0]:
        assert ended.pop()["error"]["kind"] == "unknown-submission"
    while not ended or ended[-1]["state"] == "error":
        assert not ended or "runs in a row were lost" in ended[-1]["why"], ended
        ended.append(project.json("submit", branch, code=None))
    assert ended[-1]["state"] == ("landed" if branch.startswith("good") else "failed"), ended
    return ended


def random_kills(folder, home, kills, seed):
    """Returns how many of each role were killed, and how the submissions ended."""
    arena, rng, killed, ended = Arena(folder), random.Random(seed), Counter(), []
    while killed.total() < kills:
        names = arena.branches(rng.random() > 0.25 for _ in range(3))
        submitters = [arena.project.spawn("submit", name) for name in names]
        for _ in range(min(3, kills - killed.total())):
            time.sleep(rng.uniform(0, 0.35))
            role, deadline = rng.choice(ROLES), time.monotonic() + 0.3
            while time.monotonic() < deadline and not (hit := kill_one(home, role, rng)):
                pass
            killed[role] += hit
        for submitter in submitters:
            assert "Traceback" not in submitter.communicate(timeout=120)[1]
        ended += [each for name in names for each in see_through(arena.project, name)]
    arena.audit(ended)
    arena.assert_tidy(home)
    return killed, Counter(submission["state"] for submission in ended)


_TRAP = """#!/bin/sh
# Once a check has passed, count the driver's calls of git, and kill it at the chosen one.
if [ -e {folder}/countdown ] && [ {folder}/passed -nt {folder}/armed ] &&
    ps -o args= -p $PPID | grep -q 'sluice drive'; then
    read left when < {folder}/countdown
    echo "$((left - 1)) $when" > {folder}/countdown
    if [ "$left" = 0 ]; then
        rm {folder}/countdown
        [ "$when" = before ] && kill -9 $PPID && exit 1
        exec 3<&0
        {git} "$@" <&3 &
        sleep 0.05
        kill -9 $PPID
        wait $!
        exit
    fi
fi
exec {git} "$@"
"""


def kills_around_landing(folder, home, steps, whens=("before", "after")):
    """Kill the driver at each of its calls of git after a pass. Returns how often it died."""
    arena, ended, kills = Arena(folder, pause=0), [], 0
    (folder / "bin").mkdir()
    (folder / "bin/git").write_text(_TRAP.format(folder=folder, git=shutil.which("git")))
    (folder / "bin/git").chmod(0o755)
    arena.project.env = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    for step in steps:
        for when in whens:
            [name] = arena.branches([True])
            (folder / "armed").touch()
            (folder / "countdown").write_text(f"{step} {when}\n")
            ended.append(arena.project.json("submit", name))
            kills += not (folder / "countdown").exists()
            (folder / "countdown").unlink(missing_ok=True)
    arena.audit(ended)
    arena.assert_tidy(home)
    return kills


def crowd(folder, agents, each, seed):
    """Agents submit, ask, withdraw and resubmit, all at once. Returns how submissions ended."""
    # The more agents share the cores, the longer a check must be for a withdrawal to beat it.
    arena, rng = Arena(folder, pause=agents / 64), random.Random(seed)
    project = arena.project
    names = arena.branches(rng.random() > 0.01 for _ in range(agents * each))

    def agent(index):
        own, numbers, pending = random.Random(seed + index), [], names[index::agents]
        while len(numbers) < each:
            numbers.append(project.json("submit", pending[0], "--no-wait")["number"])
            if own.random() < 0.25:
                answer = project.json("withdraw", numbers[-1], code=None)
                if "error" not in answer:
                    continue
                assert answer["error"]["kind"] == "already-ended", answer
            project.sluice(
                *own.choice([("status", "main"), ("status", numbers[-1]), ("overview",)])
            )
            pending.pop(0)
        return [project.json("wait", number, code=None) for number in numbers]

    with ThreadPoolExecutor(agents) as pool:
        ended = [submission for some in pool.map(agent, range(agents)) for submission in some]
    assert sorted(s["number"] for s in ended) == list(range(1, agents * each + 1))
    assert {s["state"] for s in ended} <= {"landed", "failed", "withdrawn"}
    assert "locked" not in "".join(lines(project.path / ".git/sluice/driver.log"))
    arena.audit(ended)
    return Counter(submission["state"] for submission in ended)
