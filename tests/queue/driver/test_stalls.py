"""A queue that has work and cannot move says why, and moves again once the cause is mended."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sluice.executors.local import alive
from sluice.executors.local.slots import Slots
from sluice.store import runs, targets
from sluice.store.transitions import ToQueued, transition
from sluice.system import driver_wakeup, heartbeat
from tests import stalls
from tests.frontends.board.rig import Session
from tests.policies import lines, policy, states
from tests.project import SLUICE, Project, eventually
from tests.stalls import SANDBOXED, problems, stall, state_dir, store

NO_DRIVER = "no driver is running; `sluice wait` or `sluice run` starts one"


@pytest.fixture
def queued(project):
    """The branch `a` is in the queue, with an estimate, and no driver has been started."""
    project.policy(policy(unit="true")).branch("a").sluice("submit", "--no-wait", env=SANDBOXED)
    with store(project) as db:
        transition(db, 1, ToQueued("queued", length=100.0))
    return project


@pytest.fixture
def testing(project, barrier):
    """The branch `a`, while its check is going. Without `a`, the check passes at once."""
    project.policy(policy(unit=f"[ ! -e a.txt ] || {{ {barrier.shell}; }}"))
    agent = Session(project.branch("a"))
    agent.sluice("submit", "--no-wait")
    barrier.wait()
    return agent


def log_of(project):
    return "\n".join(lines(Path(state_dir(project), "driver.log")))


def test_every_view_says_that_no_driver_is_running(queued):
    stalls.queued_long_ago(queued)

    said = f"stalled: {NO_DRIVER}"
    assert queued.sluice("status", 1).stdout == f"#1 a · queued\n{said}\nnext: sluice doctor\n"
    for view in (["status", "main"], ["overview"]):
        assert (
            f"\n  {said}\n  next: sluice doctor\n  #1 a · queued\n" in queued.sluice(*view).stdout
        )
    assert f"! main is {said[:40]}" in queued.sluice("board").stdout
    branch = queued.json("status", "main")
    [submission] = branch["queue"]
    assert (branch["stalled"], branch["held"]) == (NO_DRIVER, None)
    assert (submission["stalled"], submission["left_secs"]) == (NO_DRIVER, None)
    assert problems(queued)["no-driver"]["next"] == ["sluice run --until-empty"]
    assert states(queued, [1]) == ["landed"]


def test_a_waiter_in_a_sandbox_is_told_that_it_cannot_start_one(queued):
    stalls.queued_long_ago(queued)

    done = queued.sluice("wait", 1, "--timeout", "1s", code=5, env=SANDBOXED)

    assert done.stderr.count("none can start inside a client's sandbox") == 1


def test_a_paused_queue_is_not_stalled_and_neither_is_one_whose_driver_is_starting(queued):
    queued.sluice("pause", env=SANDBOXED)
    stalls.queued_long_ago(queued)
    assert queued.json("status", "main")["stalled"] is None

    assert queued.json("resume")["stalled"] is None


def test_drivers_that_die_at_once_do_not_renew_the_grace(queued, monkeypatch):
    stalls.queued_long_ago(queued)
    monkeypatch.setattr(driver_wakeup, "command", lambda *_: ["false"])
    monkeypatch.setattr(subprocess.Popen, "__del__", lambda process: process.wait())
    driver_wakeup.wake_driver(str(queued.path / ".git"))
    stalls.silent_for_long(queued)
    driver_wakeup.wake_driver(str(queued.path / ".git"))

    assert "the last one ended before its first pass" in queued.json("status", 1)["stalled"]


def test_a_frozen_driver_is_named(project, testing):
    stalls.queued_long_ago(project)
    eventually(lambda: heartbeat.age(state_dir(project), heartbeat.REPORT) < 1)
    (driver := stalls.driver_of(project)).suspend()
    stalls.silent_for_long(project)

    assert f"(process {driver.pid}) has not finished a pass for over 10s" in stall(project)
    assert "stalled: the driver (process" in testing.sluice("box").stdout
    [step] = problems(project)["driver-stuck"]["next"]
    assert str(driver.pid) in subprocess.check_output(step, shell=True, text=True)
    driver.resume()
    eventually(lambda: project.json("status", 1)["stalled"] is None)


@pytest.mark.parametrize("obstacle", [".cache/sluice", ".cache/sluice/slots-1", "runs"])
def test_a_folder_that_cannot_be_made_is_named_and_turns_nobody_away(queued, home, obstacle):
    path = Path(state_dir(queued), obstacle) if obstacle == "runs" else home / obstacle
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    queued.sluice("resume")

    assert str(path) in stall(queued)
    assert str(path) in problems(queued)["system"]["message"]
    assert log_of(queued).count("trying again") == 1
    path.unlink()
    eventually(lambda: "a.txt" in queued.files())  # with no command to start a driver


def test_a_driver_with_a_better_environment_takes_over_from_one_that_cannot_go_on(queued, home):
    (home / "file").touch()
    queued.sluice("resume", env={"XDG_CACHE_HOME": str(home / "file")})
    assert str(home / "file") in stall(queued)
    first = stalls.driver_of(queued)

    assert states(queued, [1]) == ["landed"]
    eventually(lambda: not first.is_running() or first.status() == "zombie")


def test_a_bug_in_the_loop_is_reported_once_with_its_traceback(queued, tmp_path):
    (bug := tmp_path / "bug").touch()
    script = f"""
import os, sys
from sluice.cli.main import main
from sluice.queue.driver.run_manager import RunManager
collect = RunManager.poll
RunManager.poll = lambda self: 1 / 0 if os.path.exists({str(bug)!r}) else collect(self)
sys.exit(main())
"""
    with subprocess.Popen([sys.executable, "-c", script, "drive"], cwd=queued.path):
        assert "a bug in sluice: ZeroDivisionError" in stall(queued)
        bug.unlink()
    assert "a.txt" in queued.files()
    assert log_of(queued).count("Traceback") == 1


def test_a_run_that_cannot_be_read_stops_no_other(project, testing):
    lock = Path(state_dir(project), "runs/1", alive.FILE)
    (link := lock.with_name("link")).symlink_to(lock.parent)
    link.replace(lock)

    assert stall(project) == f"run 1 cannot be read: {lock}: Is a directory"
    assert project.branch("b").json("check")["state"] == "passed"
    project.sluice("withdraw", 1)
    assert project.json("submit", "b")["state"] == "landed"
    eventually(lambda: not heartbeat.read(state_dir(project)).runs)


def test_max_is_read_again_when_it_changes(queued, host_settings):
    host_settings("[runs]\nmax = 0\n")
    queued.sluice("resume")
    assert "[runs] max is 0 in " in stall(queued)
    assert "no-slots" in problems(queued)
    driver = stalls.driver_of(queued)

    host_settings("[runs]\nmax = 1\n")

    eventually(lambda: "a.txt" in queued.files())
    assert stalls.driver_of(queued) == driver


def test_invalid_settings_start_no_run_and_end_none(project, testing, barrier, host_settings):
    project.branch("b")
    waiter = project.spawn("wait", 1)
    assert waiter.stderr.readline().startswith("#1 a · testing")
    project.sluice("pause", env=SANDBOXED)
    project.sluice("submit", "b", "--no-wait")
    with store(project) as db:
        host_settings("[runs]\nmax = 'two'\n")
        eventually(lambda: "`runs.max` must be" in log_of(project))
        targets.change(db, "main", paused=False)

    said = next(line for line in waiter.stderr if line.startswith("stalled"))
    assert "no run can start: " in said
    assert "config.toml: `runs.max` must be a whole number" in said
    assert project.json("status", code=2)["error"]["kind"] == "bad-settings"
    barrier.open()
    assert "landed" in waiter.communicate()[0]
    assert os.listdir(Path(state_dir(project), "runs")) == ["1"]

    host_settings("")
    eventually(lambda: "b.txt" in project.files())


def test_what_a_round_has_stored_is_shown(queued):
    def view(*args, **options):
        heartbeat.write(
            state_dir(queued), heartbeat.DriverReport()
        )  # as a driver that is well would
        return queued.sluice(*args, **options).stdout

    with store(queued) as db:
        targets.change(db, "main", note="fewer runs go at once")
    assert view("status", 1) == "#1 a · queued · about 2m left\nfewer runs go at once\n"
    for command in ("overview", "board", "doctor"):
        assert "fewer runs go at once\n" in view(command)
    assert '"note": "fewer runs go at once"' in view("status", "main", "--json")

    with store(queued) as db:
        targets.change(db, "main", note=None, stall="no run can settle #1")
    assert view("status", 1).startswith("#1 a · queued\nstalled: no run can settle #1\n")
    assert "main is stalled: no run can settle #1" in view("doctor", code=2)


def test_a_host_that_is_busy_is_a_note_until_its_run_is_found_hung(
    project, testing, host_settings, tmp_path
):
    host_settings("[runs]\nmax = 1\n")
    other = Project.create(tmp_path / "other").policy(policy(unit="true"))
    other.branch("b").sluice("submit", "--no-wait")
    note = eventually(lambda: other.json("status", 1)["note"])
    assert note == "other repositories' runs have all of this host's slots"
    assert set(problems(other, code=0)) == {"slow"}

    stalls.mark_hung(project)

    assert states(other, [1]) == ["landed"]
    assert alive.is_alive(os.path.join(state_dir(project), "runs/1"))
    for view in (["status", 1], ["status", "main"], ["overview"], ["board"], ["box"]):
        assert "unit is probably hung" in testing.sluice(*view).stdout
    assert project.json("overview")["branches"][0]["combinations"][0]["hung"] == "unit"
    assert problems(project)["hung"]["next"] == ["sluice log 1"]


def test_a_run_that_waits_for_the_host_to_empty_says_so(project, testing, home):
    stalls.kill_all_but_the_board(home)
    shutil.rmtree(Path(state_dir(project), "runs/1"))
    with store(project) as db:
        runs.change(db, 1, started=None, alone=True, assigned=db.now() - 60)
    slot = Slots("another repository", 2).take()
    project.sluice("resume")

    note = eventually(lambda: project.json("status", 1)["note"])
    assert note == "a run that must be alone waits for the other runs on this host to end"
    slot.release()
    eventually(lambda: project.json("status", 1)["note"] is None)


def test_a_dead_run_is_not_shown_even_from_a_read_only_folder(project, testing, home):
    stalls.kill_all_but_the_board(home)
    subprocess.run(["chmod", "-R", "a-w", state_dir(project)], check=True)
    humble = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]

    for view in (["status", "1"], ["status", "main"], ["overview"], ["board"], ["box"]):
        env = os.environ | testing.env
        said = subprocess.check_output([*humble, SLUICE, *view], cwd=testing.path, env=env).decode()
        assert "queued" in said
        assert not [word for word in ("testing", "running unit", "left") if word in said], said
    subprocess.run(["chmod", "-R", "u+w", state_dir(project)], check=True)
    [branch] = project.json("overview")["branches"]
    assert (branch["combinations"], branch["queue"][0]["state"]) == ([], "queued")


def test_an_idle_status_loads_nothing_to_look_for_stalls(project):
    project.policy(policy(unit="true")).sluice("pause", env=SANDBOXED)

    loaded = project.sluice("status", "main", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    assert "sluice.views.reader" in loaded
    assert not [
        name for name in ("views.stall", "sluice.executors.local", "workers") if name in loaded
    ]
