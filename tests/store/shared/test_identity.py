"""A clone stays itself when its host is renamed, and a copy of it is another."""

import hashlib
import shutil
from pathlib import Path

import pytest

from sluice.decide.model import PassedTogether
from sluice.git import repository, targets
from sluice.model.runs import Worker
from sluice.queue.rounds.outcomes import Outcomes
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import identity, opening, task_stats, workers
from tests.fleet import REMOTE, Host, publish
from tests.frontends.agents.agent import Agent
from tests.policies import policy
from tests.project import Project, eventually


@pytest.fixture
def desk(project, home, postgres_url, barrier, monkeypatch):
    remote = publish(project.policy(policy(main=REMOTE, unit=f"echo hello; {barrier.shell}")))
    desk = Host(remote, home, "desk", postgres_url)
    monkeypatch.setenv("HOME", str(desk.home))
    return desk


def store_of(clone):
    return opening.for_writing(repository.find(clone.path))


def test_a_renamed_host_keeps_its_runs_logs_and_submissions(desk, barrier):
    (work := desk.branch("a")).sluice("submit", "--no-wait")
    barrier.wait()
    desk.env["SLUICE_HOST"] = "renamed"
    desk.serve()

    assert "hello" in eventually(lambda: work.sluice("log").stdout)
    assert [host["name"] for host in desk.json("overview")["hosts"]] == ["renamed"]
    assert work.json("withdraw")["state"] == "withdrawn"


def test_a_copy_under_the_same_name_is_another_host_and_a_moved_clone_is_not(desk):
    desk.sluice("pause")
    desk.git("switch", "-qc", "fix")
    desk.commit({"fix": "mine"})
    desk.sluice("submit", "--no-wait")
    copy = Project(shutil.copytree(desk.path, desk.home / "copy"), desk.env)
    copy.commit({"fix": "theirs"})

    assert copy.json("withdraw", code=2)["error"]["kind"] == "unknown-submission"
    assert copy.json("submit", "--no-wait")["number"] == 2
    moved = Project(desk.path.rename(desk.home / "moved"), desk.env)
    assert [each.json("withdraw")["number"] for each in (moved, copy)] == [1, 2]


def test_a_second_driver_with_the_same_id_is_refused(desk):
    desk.sluice("pause")
    with store_of(desk) as lost, store_of(desk) as again:
        lost.reserve_worker(), again.reserve_worker()  # one process may connect anew
        desk.spawn("run")
        log = desk.path / ".git/sluice/driver.log"
        eventually(lambda: log.exists() and "another driver serves" in log.read_text(), 20)
        assert workers.serving(again) == []

    eventually(lambda: desk.json("overview")["hosts"])


def test_what_was_stored_before_there_were_ids_is_still_this_hosts(desk, barrier):
    (work := desk.branch("a")).sluice("submit", "--no-wait")
    barrier.wait()
    eventually(lambda: "hello" in work.sluice("log").stdout)
    desk.kill()
    git_dir = (desk.path / ".git").resolve()
    with store_of(desk) as db:
        worker = f"desk:{hashlib.sha256(bytes(git_dir)).hexdigest()[:16]}"
        db.rows("UPDATE runs SET worker = ?", worker)
        db.rows("UPDATE submissions SET host_id = NULL")
    (git_dir / "sluice" / identity.FILE).unlink()

    assert "hello" in work.sluice("log").stdout
    desk.sluice("pause")
    desk.env["SLUICE_HOST"] = "renamed"
    assert "hello" in work.sluice("log").stdout
    assert work.json("withdraw")["state"] == "withdrawn"


def test_asking_for_the_id_creates_nothing_and_gives_the_one_that_is_kept(project, monkeypatch):
    repo = repository.find(project.path)
    asked = identity.of(repo)
    assert not Path(repo.state_dir).exists()

    opening.for_writing(repo).close()
    monkeypatch.setenv("SLUICE_HOST", "renamed")
    assert identity.of(repo) == asked


def test_an_agent_is_woken_for_what_it_submitted_under_the_old_name(project):
    work = project.policy(policy(unit="test ! -e a.txt")).branch("a")
    [watched] = Agent(work).start()["hookSpecificOutput"]["watchPaths"]
    sandboxed = {"CLAUDE_CODE_SESSION_ID": "s1", "SANDBOX_RUNTIME": "1"}  # so no driver starts
    work.sluice("submit", "--no-wait", env=sandboxed)
    work.sluice("run", "--until-empty", env={"SLUICE_HOST": "renamed"})

    assert Path(watched).read_text().startswith("#1@")


def test_what_is_learnt_of_collisions_outlasts_the_name(project):
    repo = repository.find(project.policy(policy(unit="true")).path)
    tip = targets.choose(repo, None)
    with opening.for_writing(repo) as db:

        def known(name):
            return TaskHistory(db, tip, [Worker("id", name, 1, 1, 0.0)])

        def is_safe(name):
            return known(name).tasks(["unit"], (), ())["unit"].sharing["id"].safe

        task_stats.add_collision(db, tip.policy_id, "old", "unit")  # as before there were ids
        assert not is_safe("old")
        Outcomes(db, print).learn([PassedTogether("id", "unit", True)], tip.policy_id, str)
        assert is_safe("old")
        assert is_safe("new")
