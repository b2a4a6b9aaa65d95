"""Real projects with their own pytest suites, unpacked from their sdists in a scratch folder.

First, eight worktrees of toolz submit at once under the policy that `sluice init` writes. Then
a CPU-bound part of more-itertools' suite is the check in a burst
beside mergetrain, with sluice's default settings.
"""

import subprocess
import sys
import tarfile

import peer
from burst import burst
from rig import TOOLS, Project, Sluice, scratch, timed

from tests.policies import outcomes

SDISTS = ("toolz==1.2.0", "more-itertools==11.2.1")
USES_HELPER = """\
from toolz.itertoolz import _get

def test_helper():
    assert _get(5, [], None) is None
"""
PART = "tests --ignore tests/test_recipes.py -k 'not concurrent'"
BROKEN = "def test_broken():\n    assert False\n"


def unpack(folder, name):
    [archive] = (TOOLS / "sdist").glob(f"{name}-*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    project = Project(folder / archive.name.removesuffix(".tar.gz"))
    project.git("init", "-q")
    project.commit({".gitignore": "__pycache__\n.venv\n*.egg-info\n"}, "Import")
    return project


def eight_at_once(project):
    print(project.sluice("init", "--no-trial").stdout)
    project.commit({}, "Add the sluice policy")

    def edited(path, old, new):
        text = (project.path / path).read_text()
        assert old in text
        return {path: text.replace(old, new)}

    def sound(name):
        return {f"toolz/tests/test_{name}.py": f"def test_{name}():\n    assert sum([1, 2]) == 3\n"}

    branches = {
        "one": sound("one"),
        "retitle": edited("README.rst", "Toolz", "Tools"),
        "break-count": edited("toolz/itertoolz.py", "sum(1 for i in seq)", "sum(2 for i in seq)"),
        "rename-helper": edited("toolz/itertoolz.py", "_get(", "_get_or("),
        "two": sound("two"),
        "use-helper": {"toolz/tests/test_helper.py": USES_HELPER},
        "retitle-again": edited("README.rst", "Toolz", "Toolbox"),
        "three": sound("three"),
    }
    worktrees = {name: project.branch(name, files) for name, files in branches.items()}
    for name in ("rename-helper", "use-helper"):
        assert worktrees[name].json("check")["state"] == "passed"
    waiters = {name: worktree.spawn("submit") for name, worktree in worktrees.items()}
    for waiter in waiters.values():
        said = waiter.communicate()[0].splitlines()
        print(f"exit {waiter.returncode}: {said[0]}")
    ended = {s["branch"]: s["state"] for s in outcomes(project, branches)}
    assert [ended[name] for name in ("one", "two", "three", "break-count")] == [
        *["landed"] * 3,
        "failed",
    ]
    assert {ended["rename-helper"], ended["use-helper"]} == {"landed", "failed"}
    assert {ended["retitle"], ended["retitle-again"]} == {"landed", "conflict"}
    print(
        subprocess.check_output(
            [sys.executable, "-m", "pytest", "-q"], cwd=project.path, text=True
        ).splitlines()[-1]
    )


def beside_the_peer(make, broken):
    with scratch() as folder:
        queue = make(unpack(folder, "more_itertools"))
        alone = timed(queue.land, queue.project.branch("warm-up"), "warm-up")
        worktrees = {}
        for place in range(1, 17):
            name = f"{'bad' if place in broken else 'good'}{place}"
            test = {f"tests/test_{name}.py": BROKEN} if place in broken else {}
            worktrees[name] = queue.project.branch(name, {f"{name}.txt": "", **test})
        return alone, burst(queue, worktrees)[0]


def main():
    program = peer.install()
    download = ["download", "-q", "--no-deps", "--no-binary", "toolz,more-itertools", *SDISTS]
    subprocess.run([sys.executable, "-m", "pip", *download, "-d", TOOLS / "sdist"], check=True)
    with scratch() as folder:
        eight_at_once(unpack(folder, "toolz"))
    suite = f"{sys.executable} -m pytest -q -p no:cacheprovider {PART}"
    for cores, check in (("one core", suite), ("every core", f"{suite} -n auto")):
        for title, broken in (("all sound", ()), ("5th and 12th broken", (5, 12))):
            alone, theirs = beside_the_peer(
                lambda p, c=check: peer.Mergetrain(program, p, c), broken
            )
            _, ours = beside_the_peer(lambda p, c=check: Sluice(p, c), broken)
            print(
                f"suite on {cores} ({alone:.1f} s a landing), {title}:"
                f" mergetrain {theirs:.1f} s, sluice {ours:.1f} s  {theirs / ours:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
