"""A landing is killed for real: from inside Python, from git's hooks, and from a filter."""

import itertools
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from sluice.git import recovery
from sluice.git.landing import Held, land, repair
from tests.git.rig import (
    MIXED,
    aside,
    attempt,
    commit_against_attributes,
    hook,
    litter,
    on_disk,
    repo,
    script,
    wrap_git,
)
from tests.project import eventually, processes_under

# Lands, and kills itself just before its Nth act on the outside world.
LANDER = """
import os, sys
from sluice.git import landing, repository
old, new, left = sys.argv[1], sys.argv[2], [int(sys.argv[3])]
def count(event, args):
    if event in ("subprocess.Popen", "os.rename", "os.symlink", "os.remove", "os.utime"):
        left[0] -= 1
        if left[0] == 0:
            os.kill(os.getpid(), 9)
os.environ["LANDER"] = str(os.getpid())
sys.addaudithook(count)
landing.land(repository.find(), "main", old, new)
"""
VICTIMS = {"python": "$LANDER", "git": "$PPID", "both": "$LANDER $PPID"}
BIG = "0123456789abcde\n" * 1024


class Scene:
    """A landing that changes files in every way, in a worktree with edits of the user's own."""

    def __init__(self, project):
        self.project = project
        files = dict.fromkeys(["a", "gone", "file", "folder/x", "m", "z", "mine", "staged"], "old")
        self.old = project.commit(files | {".gitattributes": "m filter=trap"})
        swap = {"file": None, "file/x": "new", "folder": "new", "gone": None}
        link = ("120000", project.tip("main:a"))
        changes = {"a": BIG, "b/c/d": "new", "link": link, "m": "new", "z": "new"}
        self.new = aside(project, changes | swap)
        project.write({"mine": "edited", "staged": "edited", "b/untracked": ""})
        project.git("add", "staged")
        self.files, self.status = on_disk(project), project.git("status", "-s", "-uall")

    def start(self, step=0):
        argv = [sys.executable, "-c", LANDER, self.old, self.new, str(step)]
        return subprocess.run(argv, cwd=self.project.path, capture_output=True).returncode

    def trap(self, place, action):
        once = self.project.path.with_name("once")
        once.touch()
        fire = f"if rm '{once}' 2>/dev/null; then {action}; fi"
        if place == "filter":
            trap = script(once.with_name("trap"), f"{fire}; cat")
            self.project.git("config", "filter.trap.smudge", str(trap))
        elif place == "index":
            hook(self.project, "post-index-change", fire)
        else:
            hook(self.project, "reference-transaction", f"[ $1 != {place} ] || {fire}")

    def check(self):
        """Whether it landed. Either way, all is in order."""
        repair(repo(self.project))
        assert not litter(self.project)
        assert self.project.git("status", "-s", "-uall") == self.status
        assert self.project.tip() == self.new or on_disk(self.project) == self.files
        return self.project.tip() == self.new


@pytest.fixture
def scene(project):
    return Scene(project)


def test_a_kill_before_each_step(scene):
    outcomes = []
    for step in itertools.count(1):
        if (code := scene.start(step)) == 0:
            break
        assert code == -signal.SIGKILL
        outcomes.append(scene.check())
        if outcomes[-1]:
            land(repo(scene.project), "main", scene.new, scene.old)
    assert scene.check()
    assert outcomes.count(False) > 6
    assert outcomes[-1]


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("place", ["prepared", "filter", "index", "committed"])
def test_a_kill_inside_git(scene, place, victim):
    scene.trap(place, f"kill -9 {VICTIMS[victim]}")
    code = scene.start()
    assert not scene.project.path.with_name("once").exists()
    assert code == (-signal.SIGKILL if victim != "git" else 0 if place == "committed" else 1)
    assert scene.check() == (place == "committed")
    assert place == "committed" or (scene.start() == 0 and scene.check())


def test_a_record_of_version_1_is_repaired(scene):
    scene.trap("filter", "kill -9 $LANDER $PPID")
    scene.start()
    record = json.loads((path := scene.project.path / ".git/sluice/landing.json").read_text())
    moves = [[place, paths, list(present)] for place, paths, present in record["moves"]]
    path.write_text(json.dumps(record | {"schema": "sluice/landing@1", "moves": moves}))

    assert moves
    assert not scene.check()


def test_a_kill_before_each_step_with_files_committed_against_their_attributes(project):
    commit_against_attributes(project, "text eol=lf", "a.txt", "b.txt")
    old, files = project.tip(), on_disk(project)
    new = aside(project, {"a.txt": MIXED * 2, "b.txt": None, "c.txt": MIXED})
    for step in itertools.count(1):
        os.utime(project.path / "a.txt", (1, 1))
        argv = [sys.executable, "-c", LANDER, old, new, str(step)]
        assert subprocess.run(argv, cwd=project.path).returncode == -signal.SIGKILL
        repair(repo(project))
        if project.tip() == new:
            break
        assert on_disk(project) == files
    assert on_disk(project)["a.txt"] == MIXED.encode() * 2


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_process_that_cannot_be_read_stops_no_repair(scene, monkeypatch, error):
    def cmdline(process, real=psutil.Process.cmdline):
        if process.pid == os.getpid():
            raise error
        return real(process)

    scene.trap("filter", "kill -9 $LANDER $PPID")
    scene.start()
    monkeypatch.setattr(psutil.Process, "cmdline", cmdline)
    assert not scene.check()


def test_a_kill_of_every_process_between_the_index_and_the_ref(scene, tmp_path, monkeypatch):
    hook(scene.project, "reference-transaction", f"echo $PPID > {tmp_path}/updater")
    scene.trap("index", f"kill -9 $(cat {tmp_path}/updater)")
    assert scene.start() == 1
    assert not scene.check()
    kill = f"kill -9 $LANDER $(cat {tmp_path}/updater)"
    body = f'case "$*" in *read-tree*) $real "$@"; {kill};; *) exec $real "$@";; esac'
    wrap_git(tmp_path, monkeypatch, body)
    assert scene.start() == -signal.SIGKILL
    assert not scene.check()


def test_a_git_that_outlives_the_landing_is_ended(scene, home, monkeypatch):
    monkeypatch.setattr(recovery, "GRACE", 0.2)
    scene.trap("filter", "kill -9 $LANDER; sleep 500")
    scene.start()
    assert not scene.check()
    eventually(lambda: not processes_under(home))


def test_a_file_that_was_cut_off_is_put_back(scene):
    scene.trap("filter", "kill -9 $LANDER $PPID")
    scene.start()
    os.truncate(scene.project.path / "a", 4096)
    os.truncate(scene.project.path / "b/c/d", 0)
    assert not scene.check()


def test_edits_made_after_the_kill_are_kept(scene):
    scene.trap("filter", "kill -9 $LANDER $PPID")
    scene.start()
    assert "index.lock" in attempt(scene.project, "commit", "-am", "Half a landing").stderr
    edits = {"a": BIG[:100], "b/c/d": "mine", "gone": "mine", "z": "mine"}
    scene.project.write(edits)
    repair(repo(scene.project))
    assert on_disk(scene.project) == scene.files | {"b/c": True} | {
        name: text.encode() for name, text in edits.items()
    }


def test_locks_that_others_took_since_are_kept(scene):
    scene.trap("filter", "kill -9 $LANDER $PPID")
    scene.start()
    theirs = [scene.project.path / ".git" / name for name in ("refs/heads/main.lock", "index.lock")]
    eventually(lambda: not theirs[0].exists())
    theirs[1].unlink()
    for lock in theirs:
        lock.touch()
    with pytest.raises(Held, match=r"index\.lock is in the way"):
        repair(repo(scene.project))
    for lock in theirs:
        lock.unlink()
    assert not scene.check()


def test_a_sparse_worktree_is_put_back_sparse(scene, tmp_path):
    scene.project.git("sparse-checkout", "set", "--sparse-index", "b")
    scene.files = on_disk(scene.project)
    hook(scene.project, "reference-transaction", f"echo $PPID > {tmp_path}/updater")
    scene.trap("index", f"kill -9 $(cat {tmp_path}/updater)")
    assert scene.start() == 1
    assert not scene.check()


def test_with_nothing_to_repair_git_is_not_started(project, monkeypatch):
    driver = repo(project)
    monkeypatch.setenv("PATH", "")
    repair(driver)
    assert not os.path.exists(driver.state_dir)
