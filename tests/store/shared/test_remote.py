"""Landing on a remote's branch, with the queue in SQLite."""

import pytest

from tests.fleet import REMOTE, publish
from tests.policies import NO_BAD_FILES, lines, policy, states, why
from tests.project import POLICY, Project, eventually


@pytest.fixture
def remote(project, barrier, tmp_path):
    check = f"{barrier.shell}; git rev-parse HEAD >> {tmp_path}/tested; {NO_BAD_FILES}"
    return publish(project.policy(policy(main=REMOTE, unit=check)))


@pytest.fixture
def outsider(remote, tmp_path):
    remote.git("clone", "-q", ".", str(tmp_path / "outsider"))
    return Project(tmp_path / "outsider")


def hook(remote, name, script):
    (path := remote.path / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_it_lands_on_the_fetched_tip_and_the_local_branch_follows(
    project, remote, outsider, barrier
):
    barrier.open()
    outsider.commit({"theirs": ""})
    outsider.git("push", "-q")

    assert project.branch("a").json("submit")["landed_as"] == remote.tip()
    assert {"a.txt", "theirs"} <= remote.files()
    eventually(lambda: project.tip() == remote.tip())
    assert (
        "next: git merge origin/main"
        in project.branch("b", {"a.txt": "x"}, "main^").sluice("submit", code=2).stdout
    )


def test_a_local_branch_with_work_of_its_own_is_left_alone(project, remote, barrier):
    barrier.open()
    project.branch("a")
    mine = project.commit({"mine": ""})

    project.sluice("submit", "a")
    project.sluice("run", "--until-empty")

    assert (project.tip(), "mine" in remote.files()) == (mine, False)


def test_a_push_by_someone_else_means_a_rebuild(project, remote, outsider, barrier, tmp_path):
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    theirs = outsider.commit({"theirs": ""})
    outsider.git("push", "-q")
    barrier.open()

    assert states(project, [1]) == ["landed"]
    assert (remote.tip(), remote.tip("main^")) == (lines(tmp_path / "tested")[-1], theirs)


def test_a_refused_push_is_told_in_the_remotes_words_and_kept(project, remote, barrier):
    barrier.open()
    guard = hook(remote, "pre-receive", "echo main takes reviewed changes only; exit 1")
    project.branch("a").sluice("submit", "--no-wait")

    why(project, 1, "main takes reviewed changes only")
    guard.unlink()
    assert states(project, [1]) == ["landed"]


def test_a_push_whose_answer_is_lost_lands_once(project, remote, barrier, tmp_path):
    barrier.open()
    away = tmp_path / "away"
    script = f'[ "$1" = committed ] && mv "$PWD" {away} && kill -9 $PPID; exit 0'
    hook(remote, "reference-transaction", script)
    project.branch("a").sluice("submit", "--no-wait")

    eventually(lambda: project.json("status", "main")["held"])
    (away / "hooks/reference-transaction").unlink()
    away.rename(remote.path)
    assert project.json("wait", 1)["landed_as"] == remote.tip()
    assert len(lines(tmp_path / "tested")) == 1


def test_an_unreachable_remote_is_shown_and_tried_again(project, remote, barrier, tmp_path):
    barrier.open()
    remote.path.rename(tmp_path / "away")
    project.branch("a").sluice("submit", "--no-wait")

    why(project, 1, "origin")
    assert "held: " in project.sluice("status", "main").stdout
    (tmp_path / "away").rename(remote.path)
    assert states(project, [1]) == ["landed"]


def test_a_remote_that_was_never_fetched_is_an_error(project):
    project.policy(policy(main=REMOTE, unit="true"))

    assert project.branch("a").json("submit", code=2)["error"]["kind"] == "no-remote"


def test_what_was_removed_from_the_remote_lands_again_only_if_allowed(project, remote, barrier):
    barrier.open()
    before, branch = remote.tip(), project.branch("a")
    branch.sluice("submit")
    remote.git("update-ref", "refs/heads/main", before)

    branch.sluice("submit", code=2)
    assert "a.txt" not in remote.files()
    branch.sluice("submit", "--allow", "removed")

    assert "a.txt" in remote.files()


def test_a_push_that_keeps_failing_is_tried_less_and_less(project, remote, barrier, tmp_path):
    barrier.open()
    reset = f"echo >> {tmp_path}/tries; echo 'Connection reset by peer' >&2; exit 1; :"
    project.git("config", "remote.origin.receivepack", reset)

    project.branch("a").sluice("submit", "--timeout", "8s", code=5)

    assert 1 <= len(lines(tmp_path / "tries")) <= 5


def test_landing_moves_to_a_remote_only_once_that_has_all_that_landed_here(project):
    remote = publish(project.policy(policy(unit="true")))
    project.branch("a", {POLICY: policy(main=REMOTE, unit="true")}).sluice("submit")
    later = project.branch("b")

    assert later.json("submit", code=2)["error"]["next"] == ["git push origin main"]
    project.git("push", "origin", "main")
    assert later.json("submit")["landed_as"] == remote.tip()
