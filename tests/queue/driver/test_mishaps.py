"""What happens to real queues while they run."""

import os
import random
import shutil
import sqlite3
import stat
import subprocess
import time

import pytest

from sluice.git import refs, repository
from sluice.queue.driver import cleanup
from sluice.store import opening
from tests import chaos
from tests.policies import NO_BAD_FILES, lines, policy, states, submit_together, why
from tests.project import (
    SLUICE,
    Barrier,
    Project,
    eventually,
    processes_under,
    stop_processes_under,
)


@pytest.fixture
def testing(project, barrier, tmp_path):
    """The branch `a`, while its check is going."""
    project.policy(policy(unit=f"{barrier.shell}; git rev-parse HEAD >> {tmp_path}/tested"))
    branch = project.branch("a")
    branch.sluice("submit", "--no-wait")
    barrier.wait()
    return branch


def test_someone_commits_to_the_target(project, testing, barrier, tmp_path):
    project.commit({"outside": ""})
    why(project, 1, "main was moved from outside the queue")
    barrier.open()

    assert project.json("wait", 1)["landed_as"] in lines(tmp_path / "tested")
    assert {"a.txt", "outside"} <= project.files()


def test_someone_rewinds_the_target(project, barrier):
    start = project.policy(policy(unit=barrier.shell)).tip()
    project.branch("a")
    project.commit({"regretted": ""})
    project.sluice("submit", "a", "--no-wait")
    barrier.wait()
    project.git("reset", "--hard", start)
    barrier.open()

    assert states(project, [1]) == ["landed"]
    assert "regretted" not in project.files()


def test_the_target_is_deleted(project, testing):
    project.git("checkout", "--detach")
    project.git("branch", "-D", "main")

    assert "no branch main" in project.json("wait", 1, code=2)["failure"]["tail"]


def test_a_branch_is_amended_deleted_and_collected_while_queued(project, testing, barrier):
    submitted = testing.tip("HEAD")
    testing.write({"a.txt": "amended\n"})
    testing.git("commit", "--amend", "--all", "--no-edit")
    project.git("worktree", "remove", str(testing.path))
    project.git("branch", "-D", "a")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--prune=now")
    barrier.open()

    assert states(project, [1]) == ["landed"]
    assert project.tip("main^2") == submitted


def test_a_stale_lock_is_reported_and_left_alone(project, testing, barrier):
    (lock := project.path / ".git/refs/heads/main.lock").touch()
    os.utime(lock, (0, 0))
    barrier.open()

    why(project, 1, "main.lock")
    kinds = {problem["kind"] for problem in project.json("doctor", code=2)["problems"]}
    assert kinds == {"stale-lock", "held"}
    lock.unlink()
    assert states(project, [1]) == ["landed"]


def test_a_lock_left_on_sluices_own_pin_is_no_obstacle(project):
    branch = project.policy(policy(unit="true")).branch("a")
    project.write({f".git/refs/sluice/pins/{branch.tip('HEAD')}.lock": ""})

    assert branch.json("submit")["state"] == "landed"


def test_the_checkouts_are_removed(project, testing, barrier, home):
    shutil.rmtree(home / ".cache/sluice")
    barrier.open()

    assert states(project, [1]) == ["landed"]


def test_the_machine_restarts(project, testing, barrier, home):
    stop_processes_under(home)
    problems = eventually(lambda: project.json("doctor", code=None)["problems"])
    assert problems[0]["kind"] == "no-driver"
    barrier.open()

    assert states(project, [1]) == ["landed"]


def test_the_clock_steps_back_between_a_failure_and_its_control(project, barrier, home):
    project.policy(policy(unit=f"{NO_BAD_FILES} || exit 1; {barrier.shell}"))
    project.branch("bad").sluice("submit", "--no-wait")
    barrier.wait()
    stop_processes_under(home)
    # All that is stored now lies an hour ahead of the clock.
    with opening.for_writing(repository.find(project.path)) as db:
        db.rows("UPDATE results SET started = started + 3600, ended = ended + 3600")
        db.rows("UPDATE runs SET started = started + 3600, assigned = assigned + 3600")
        db.rows("UPDATE runs SET ended = ended + 3600")
        db.rows("UPDATE submissions SET submitted = submitted + 3600")
    barrier.open()

    assert "took 0s" in project.sluice("wait", 1, "--timeout", "30s", code=1).stdout


def test_sluice_is_called_from_a_git_hook(project):
    branch = project.policy(policy(unit='test -z "$GIT_DIR$GIT_INDEX_FILE"')).branch("a")
    hook = project.path / ".git/hooks/post-commit"
    hook.write_text(f"#!/bin/sh\nexec {SLUICE} submit\n")
    hook.chmod(0o755)

    branch.commit({"more": ""})

    assert "more" in project.files()
    assert branch.git("status", "--porcelain") == project.git("status", "--porcelain") == ""


def test_a_signer_that_fails_is_a_setup_error(project):
    project.policy(policy(unit="true")).branch("a")
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", "false")

    failure = project.json("submit", "a", code=2)["failure"]

    assert (failure["cause"], "sign" in failure["tail"]) == ("setup", True)


def test_odd_names_and_output_stay_text(tmp_path):
    project = Project.create(tmp_path / 'a repo\'s "café" 100%?')
    task, name = "--it's $(x) <b>", "-x$(touch${IFS}gotcha)'\"\udcff\u202e"
    project.policy(policy(**{task: f"printf '\\033]0;t\\007\\377\\0\\n'; {NO_BAD_FILES}"}))
    for source, ref in (("bad", f"{name}1"), ("good", f"{name}2")):
        project.git("update-ref", f"refs/heads/{ref}", project.branch(source).tip("HEAD"))

    failed = project.sluice("submit", "--", f"{name}1", code=1).stdout
    project.sluice("submit", "--", f"{name}2")

    step = next(line for line in failed.splitlines() if "sluice log" in line).removeprefix("next: ")
    log = subprocess.check_output(step, shell=True, cwd=project.path, text=True)
    assert "bad.txt" in log
    shown = [project.sluice(*view).stdout for view in (["overview"], ["stats"], ["log", 1])]
    for text in (failed, log, *shown, project.git("log", "-1", "--format=%B")):
        assert text.replace("\n", "").isprintable()
    assert project.sluice("status", "--", f"{name}2").stdout.startswith("#2 -x$(touch")
    assert not list(tmp_path.rglob("gotcha"))


@pytest.mark.parametrize("layout", ["sha256", "bare", "separate", "shallow", "sparse", "submodule"])
def test_other_layouts_land_and_blame(tmp_path, layout):
    options = {
        "sha256": ["--object-format=sha256"],
        "separate": [f"--separate-git-dir={tmp_path}/g"],
    }
    project = Project.create(tmp_path / "origin", *options.get(layout, []))
    project.policy(policy(unit=f"test -e deep/file && {NO_BAD_FILES}")).commit({"deep/file": ""})
    if layout == "submodule":
        outer = Project.create(tmp_path / "outer")
        outer.git("-c", "protocol.file.allow=always", "submodule", "add", str(project.path), "in")
        project = Project(outer.path / "in")
    elif layout in ("bare", "shallow", "sparse"):
        how = {"bare": "--bare", "shallow": "--depth=1", "sparse": "--sparse"}[layout]
        project.git("clone", how, f"file://{project.path}", str(tmp_path / "clone"))
        project = Project(tmp_path / "clone")
    project.branch("bad")
    project.branch("good")

    assert states(project, submit_together(project, "bad", "good")) == ["failed", "landed"]
    assert "good.txt" in project.files()
    assert project.json("doctor")["ok"]


def test_a_protected_target_still_takes_landings(project):
    project.policy(policy(unit="true")).sluice("protect")

    assert project.branch("a").json("submit")["state"] == "landed"
    (project.path / ".git/hooks/reference-transaction").unlink()
    assert project.json("doctor", code=2)["problems"][0]["next"] == ["sluice protect"]


def test_state_is_closed_to_those_who_cannot_write_the_repository(project):
    project.policy(policy(unit="true")).branch("a").sluice("submit")
    state = project.path / ".git/sluice"

    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    state.chmod(0o755)
    assert project.json("doctor", code=2)["problems"][0]["kind"] == "exposed"


def test_old_runs_and_pins_are_cleared_but_a_failed_commit_stays_a_month(
    project, home, monkeypatch
):
    project.policy(policy(unit=NO_BAD_FILES)).branch("good").sluice("submit")
    failed = project.branch("bad").json("submit", code=1)
    eventually(lambda: not processes_under(home))
    repo, now = repository.find(project.path), time.time()

    def pins_after(days):
        with monkeypatch.context() as patch, opening.for_writing(repo) as db:
            patch.setattr(time, "time", lambda: now + days * 86400)
            cleanup.clean_up(repo, db)
        return project.git("for-each-ref", "--format=%(objectname)", "refs/sluice").split()

    assert pins_after(6) == [failed["commit"]]
    assert "bad.txt" in project.sluice("log", 2).stdout
    assert pins_after(29) == [failed["commit"]]
    assert os.listdir(project.path / ".git/sluice/runs") == []
    assert project.json("log", 2, code=2)["error"]["kind"] == "log-gone"
    assert pins_after(91) == []
    assert project.json("status", 2)["failure"]["tail"] == "bad.txt"


def test_doctor_names_a_missing_program_a_damaged_store_and_an_uncommitted_policy(project):
    project.policy(policy(unit="no-such-program --flag")).sluice("resume")
    project.sluice("run", "--until-empty")
    project.write({".config/sluice.toml": "changed"})
    with sqlite3.connect(store := project.path / ".git/sluice/queue.db") as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    store.write_bytes(b"not a database" * 1000)

    kinds = {problem["kind"] for problem in project.json("doctor", code=2)["problems"]}

    assert kinds == {"policy-uncommitted", "no-program", "store-damaged"}
    assert project.json("status", code=3)["error"]["next"] == ["sluice doctor"]


def test_a_commit_that_cannot_be_read_does_not_hold_the_queue(project):
    project.policy(policy(unit="true")).commit({"f": "1\n2\n3\n4\n"})
    project.branch("a", {"f": "one\n2\n3\n4\n"}), project.branch("b")
    project.commit({"f": "1\n2\n3\nfour\n"})
    blob = project.tip("a:f")
    (project.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    assert states(project, submit_together(project, "a", "b")) == ["error", "landed"]


def test_a_plan_that_was_damaged_while_no_driver_looked(project, tmp_path, home, barrier):
    setting_up = Barrier(tmp_path, "setup")
    project.policy(policy(f'setup = "{setting_up.shell}"', unit=barrier.shell))
    project.branch("a").sluice("submit", "--no-wait")
    setting_up.wait()
    assert chaos.kill_one(home, "driver", random.Random(0))
    setting_up.open()
    barrier.wait()
    (project.path / ".git/sluice/runs/1/plan.json").write_text("")
    barrier.open()

    assert states(project, [1]) == ["landed"]


def test_a_commit_that_is_pinned_and_not_yet_stored_is_not_swept(project):
    repo = repository.find(project.path)
    refs.pin(repo, [commit := project.branch("a").tip("HEAD")])

    with opening.for_writing(repo) as db:
        cleanup.clean_up(repo, db)

    assert refs.pinned(repo) == {commit}
