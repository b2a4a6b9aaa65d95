import json
import os
import shutil
import subprocess
import sys

import pytest

from sluice.config import host_settings
from sluice.executors.folder import RunFolder
from sluice.executors.local import checkouts
from sluice.executors.log_times import times_at
from sluice.model.results import TaskResult
from sluice.runners import output
from sluice.system import host
from tests.executors.local.rig import command, is_running
from tests.policies import policy as text_of
from tests.project import Barrier, eventually

PASSED = {"setup": "passed", "test": "passed"}


def test_a_run_sets_up_and_tests_the_commit(rig, project):
    commit = project.tip()
    project.commit({"README": "later\n"})
    check = f'grep hello README && test -e made && test "$(git rev-parse HEAD)" = {commit}'
    run = rig.run(command(check, setup="touch made"), commit=commit)
    assert (run.ending().how, run.states) == ("finished", PASSED), run.text
    assert [task.name for task in run.plan().tasks] == ["test"]
    assert run.ending().cpu_secs > 0
    assert os.path.getsize(run.log) in times_at(run.path, [os.path.getsize(run.log)])


def test_each_result_wakes_the_driver(rig, tmp_path):
    barrier = Barrier(tmp_path)
    second = json.dumps(f"{barrier.shell}; exit 3")
    run = rig.start(f'[tasks.a]\nrun = "true"\n[tasks.b]\nrun = {second}\nafter = ["a"]')
    barrier.wait()
    assert (run.states, run.ending()) == ({"setup": "passed", "a": "passed"}, None)
    assert len(os.read(rig.news, 100)) == 2
    barrier.open()
    assert rig.finish(run).how == "finished"
    _, a, b = run.results()
    assert (b.task, b.state, b.exit_code) == ("b", "failed", 3)
    assert a.started < b.started < run.ending().secs


def test_a_tasks_own_timeout_is_a_failure_in_a_run_that_finishes(rig, tmp_path):
    hang = f"(trap '' TERM; exec sleep 600) & echo $! >{tmp_path}/pid; echo stuck; wait"
    run = rig.run(text_of(a="true", b={"run": hang, "after": ["a"], "timeout": "1s"}))
    assert run.ending()[:2] == ("finished", "")
    _, a, b = run.results()
    assert b == TaskResult("b", "failed", b.started, 1, exit_code=None, timed_out=True)
    assert (a.state, a.started < b.started) == ("passed", True)
    assert output.tail(run.plan(), run.log, "b") == "stuck\nsluice: timed out after 1s"
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_the_runs_timeout_holds_for_a_task_that_has_a_longer_one(rig):
    run = rig.run(text_of(a={"run": "sleep 600", "timeout": "10m"}), timeout=3)
    assert run.ending()[:2] == ("timeout", "timed out after 3s")
    assert run.text.count("timed out") == 1


def test_a_task_that_has_passed_is_replayed(rig):
    run = rig.run('[tasks.a]\nrun = "false"\n[tasks.b]\nrun = "true"', passed=("a",))
    assert run.states == {"setup": "passed", "a": "replayed", "b": "passed"}
    assert run.ending().how == "finished"


@pytest.mark.parametrize(
    ("policy", "fields", "cause"),
    [
        (command("true", setup="echo no network; exit 4"), {}, "setup failed (exit 4)"),
        (command("true", env=["DATABASE_URL"]), {}, "DATABASE_URL, which has no value"),
        (command("true", env=["SLUICE_STORE"]), {}, "never passed"),
        (command("true"), {"commit": "1" * 40}, "git ls-tree failed"),
        ("[tests", {}, "sluice.toml"),
    ],
)
def test_what_fails_before_the_first_task_is_setup(rig, policy, fields, cause):
    run = rig.run(policy, **fields)
    assert (run.ending().how, run.states) == ("finished", {"setup": "failed"})
    assert cause in run.text.splitlines()[-1]


def test_checks_see_little_of_the_drivers_environment(rig, project, monkeypatch, tmp_path):
    worktree = project.branch("agent").path
    (tmp_path / "link").symlink_to(worktree)
    inside = [project.path / ".venv/bin", worktree / "bin", tmp_path / "link/bin"]
    path = os.environ["PATH"]
    given = {
        "PATH": os.pathsep.join([*map(str, inside), path]),
        "VIRTUAL_ENV": str(worktree / ".venv"),
        "ANTHROPIC_API_KEY": "secret",
        "SLUICE_STORE": "postgresql://secret",
        "GIT_INDEX_FILE": str(tmp_path / "index"),
        "HTTPS_PROXY": "http://proxy.example:80",
        "WANTED": "yes",
        "PINNED": "driver",
    }
    os.makedirs(os.path.dirname(host_settings.settings_path()))
    with open(host_settings.settings_path(), "w") as file:
        file.write('[env]\nPINNED = "host"\nGIT_DIR = "/nowhere"\n')
    commit = project.tip()
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    names = ["WANTED", "PINNED", "VIRTUAL_ENV"]
    rig.run(command(f"env > '{tmp_path}/env'", env=names), commit=commit)
    seen = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    theirs = [entry for entry in seen["PATH"].split(os.pathsep) if "/sluice-env/" not in entry]
    seen["PATH"] = os.pathsep.join(theirs)
    assert {name: seen[name] for name in given if name in seen} == {
        "PATH": path,
        "HTTPS_PROXY": "http://proxy.example:80",
        "WANTED": "yes",
        "PINNED": "host",
    }
    assert "SLUICE_RUN" in seen
    assert "GIT_DIR" not in seen


def test_checks_and_setup_read_no_input_and_may_kill_their_group(rig):
    shell = "cat; trap '' TERM; kill 0"
    assert rig.run(command(shell, setup=shell)).states == PASSED


@pytest.mark.parametrize("code", [0, 1])
def test_a_run_whose_checkout_is_removed_is_lost(rig, tmp_path, code):
    barrier = Barrier(tmp_path)
    run = rig.start(command(f"{barrier.shell}; exit {code}"))
    barrier.wait()
    subprocess.run(["rm", "-rf", host.cache_dir(), host.checkouts_dir()], check=True)
    assert rig.run(command("test -e README")).states == PASSED
    barrier.open()
    assert rig.finish(run)[:2] == ("lost", "the checkout was removed during the run")
    assert run.states == {"setup": "passed"}


@pytest.mark.parametrize("policy", [command("kill -9 $$"), command("true", setup="kill -9 $$")])
def test_a_check_that_is_killed_from_outside_is_lost(rig, policy):
    run = rig.run(policy)
    assert run.ending().how == "lost"
    assert "SIGKILL" in run.ending().reason
    assert "failed" not in run.states.values()


@pytest.mark.parametrize("victim", ["for-each-ref", "checkout"])
def test_a_git_that_is_killed_loses_the_run(rig, tmp_path, monkeypatch, victim):
    script = f'case " $* " in *" {victim} "*) kill -9 $$;; esac; exec {shutil.which("git")} "$@"'
    (tmp_path / "git").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    run = rig.run(command("true"))
    assert (run.ending().how, run.states) == ("lost", {})


def test_a_failure_on_a_full_disk_is_lost(rig, tmp_path, monkeypatch):
    # No test can count on being allowed to mount a small disk, so this one raises the bar.
    (tmp_path / "sitecustomize.py").write_text(
        "import sluice.system.disk\nsluice.system.disk.LEAST_BYTES = 2**70\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    run = rig.run(command("false"))
    assert (run.ending().how, run.states) == ("lost", {"setup": "passed"})
    assert run.ending().reason.endswith("is full")
    assert rig.run(command("true")).states == PASSED


def test_a_run_whose_folder_cannot_be_made_is_refused_and_frees_its_slot(rig, tmp_path):
    (tmp_path / "runs").write_text("in the way")
    with pytest.raises(NotADirectoryError):
        rig.start(command("true"))
    assert rig.executor.free_slots(4, wanted=False) == 4


def test_the_log_cursor_follows_a_growing_log(rig, tmp_path):
    barrier = Barrier(tmp_path)
    run = rig.start(command(f"seq 200000; {barrier.shell}"))
    barrier.wait()
    eventually(lambda: os.path.getsize(run.log) - run.log_cursor().offset < 256 * 1024)
    assert run.log_cursor().marks["test"].state == "running"


def test_checkouts_are_reused_but_never_shared(rig, tmp_path):
    def root_of(run):
        return next(line for line in run.text.splitlines() if host.checkouts_dir() in line)

    barrier = Barrier(tmp_path)
    first = rig.start(command(f"pwd; {barrier.shell}"))
    barrier.wait()
    second = rig.run(command("pwd"))
    barrier.open()
    rig.finish(first)
    assert root_of(second) != root_of(first) == root_of(rig.run(command("pwd")))
    assert checkouts.pool_dir(rig.common_dir) in root_of(first)


@pytest.mark.parametrize(
    "content", [b"", b"\xff", b"[]", b"null", b'{"format": 1}', b'{"format": 2, "how": "lost"}']
)
def test_damaged_files_read_as_absent(tmp_path, content):
    for name in ("job.json", "plan.json", "outcomes.jsonl", "ending.json", "bookmark.json"):
        (tmp_path / name).write_bytes(content)
    for run in (RunFolder(str(tmp_path)), RunFolder(str(tmp_path / "gone"))):
        assert (run.job(), run.plan(), run.ending(), run.results()) == (None, None, None, [])
        assert run.log_cursor().offset == 0


def test_the_read_side_imports_nothing_slow():
    modules = "sluice.executors.folder, sluice.executors.log_times, sluice.system.driver_wakeup"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"subprocess", "psutil", "socket", "dataclasses", "tomllib"} & {*loaded}
