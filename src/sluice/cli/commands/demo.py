"""Run the real queue on a scratch repository with several branches, one broken, one in conflict."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sluice.config.policy import PATH
from sluice.git import process
from sluice.model.errors import ExitCode, SluiceError
from sluice.system.driver_wakeup import command

HAS_JSON = False
_POLICY = """\
[tasks.lint]
run = "sleep {quick} && {python} -m compileall -q ."
paths = ["*.py"]

[tasks.unit]
run = "sleep {medium} && {python} -m unittest -q"

[tasks.e2e]
run = "echo opening the shop && sleep {slow} && echo closing it"
after = ["lint"]

[branches.main]
timeout = "5m"
"""
_PRICES = "def total(prices):\n    return sum(prices)\n"
_TEST = """\
import unittest

from prices import total


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([2, 3]), 5)
"""
_FIRST = {"add-license": {"LICENSE": "MIT\n"}}
_BRANCHES = {
    "add-search": {
        "search.py": "def search(items, word):\n    return [i for i in items if word in i]\n"
    },
    "round-prices": {"prices.py": _PRICES.replace("sum(prices)", "round(sum(prices), -1)")},
    "warm-greeting": {"greeting.txt": "Welcome in!\n"},
    "add-cart": {"cart.py": "CART = []\n"},
    "short-greeting": {"greeting.txt": "Hi.\n"},
    "write-docs": {"README.md": "# Shop\n"},
}
_EXPECTED = {"round-prices": ExitCode.BLAMED, "short-greeting": ExitCode.REFUSED}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--dir", type=Path, metavar="PATH", help="work in PATH/repo, and keep it")
    parser.add_argument(
        "--pace", type=float, default=4, metavar="SECONDS", help="the longest task's length"
    )


def run(args: Namespace) -> None:
    process.require_version("/")
    with tempfile.TemporaryDirectory(prefix="sluice-demo-", ignore_cleanup_errors=True) as scratch:
        _tour((args.dir or Path(scratch)).resolve(), max(0, args.pace))


def _tour(folder: Path, pace: float) -> None:
    """`pace` is the length of the longest task. All that the tour makes is inside `folder`."""
    project = _DemoProject(folder)
    project.create(pace)
    _say("A shop with three checks. One branch lands alone, which teaches sluice their lengths.")
    project.sluice("submit", *_FIRST)
    _say("Six agents submit at once. One has broken a test, and two have changed the same line.")
    for branch in _BRANCHES:
        project.sluice("submit", branch, "--no-wait", quiet=True)
    time.sleep(min(pace / 2, 5))
    project.sluice("status", "main")
    _say("Each agent that waits hears how its own branch ended.")
    for branch in _BRANCHES:
        if project.sluice("wait", branch) != _EXPECTED.get(branch, ExitCode.OK):
            raise SluiceError("demo", f"{branch} did not end as it should", code=ExitCode.INTERNAL)
    _say("The sound branches have landed, and nothing else has.")
    project.sluice("overview")
    project.sluice("run", "--until-empty", quiet=True, shown=False)  # ends the background driver


class _DemoProject:
    def __init__(self, folder: Path) -> None:
        self._folder, self._repo = folder, folder / "repo"
        self._env = {
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "SLUICE_STORE": "",
        }

    def create(self, pace: float) -> None:
        if self._repo.exists():
            raise SluiceError("demo", f"{self._repo} exists already; name an empty folder")
        self._repo.mkdir(parents=True)
        _write(self._folder, {"config/sluice/config.toml": "[runs]\nmax = 4\n"})
        self._git(self._repo, "init", "-q", "-b", "main")
        self._git(self._repo, "config", "user.name", "sluice demo")
        self._git(self._repo, "config", "user.email", "demo@example.com")
        python = json.dumps(shlex.quote(sys.executable), ensure_ascii=False)[1:-1]
        policy = _POLICY.format(python=python, quick=pace / 10, medium=pace / 3, slow=pace)
        files = {"prices.py": _PRICES, "test_prices.py": _TEST, "greeting.txt": "Hello.\n"}
        self._commit(self._repo, {PATH: policy, **files}, "Open the shop")
        for branch, changes in {**_FIRST, **_BRANCHES}.items():
            self._git(self._repo, "worktree", "add", "-q", "-b", branch, f"../{branch}")
            self._commit(self._folder / branch, changes, branch.replace("-", " ").capitalize())

    def sluice(self, *args: str, quiet: bool = False, shown: bool = True) -> int:
        if shown:
            print("$ sluice" if quiet else "\n$ sluice", *args, flush=True)
        output = subprocess.DEVNULL if quiet else None
        env = process.environment(self._env)
        return subprocess.call(command(*args), cwd=self._repo, env=env, stdout=output)

    def _commit(self, worktree: Path, files: dict[str, str], message: str) -> None:
        _write(worktree, files)
        self._git(worktree, "add", "-A")
        self._git(worktree, "commit", "-q", "-m", message)

    def _git(self, cwd: Path, *args: str) -> None:
        process.git(str(cwd), *args, env=self._env)


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _say(text: str) -> None:
    print(f"\n# {text}", flush=True)
