"""Bad input gets a clear error, and changes nothing."""

import shutil

import pytest

from sluice.git import repository
from sluice.model.records import Submission
from sluice.queue import admission
from sluice.store import opening, submissions
from tests.policies import policy
from tests.project import POLICY, Project


def refused(project, *args, code=2):
    before = project.git("for-each-ref")
    error = project.json(*args, code=code)["error"]
    text = project.sluice(*args, code=code)
    assert (text.stdout, error["message"] in text.stderr) == ("", True)
    assert project.git("for-each-ref") == before
    assert not (project.path / ".git/sluice").exists()
    return error


@pytest.mark.parametrize("command", ["submit", "status", "overview", "wait", "run", "log"])
def test_outside_a_repository(tmp_path, command):
    assert Project(tmp_path).json(command, code=2)["error"]["kind"] == "not-a-repository"


def test_no_policy(project):
    project.branch("a")
    assert refused(project, "submit", "a")["next"][0] == "sluice init"


def test_a_policy_that_is_only_in_the_working_tree_does_not_count(project):
    project.branch("a")
    project.write({POLICY: policy(unit="true")})
    assert refused(project, "submit", "a")["next"][0].startswith("git add")


def test_a_cycle_in_needs(project):
    project.policy(policy(a={"run": "true", "needs": ["b"]}, b={"run": "true", "needs": ["a"]}))
    project.branch("a")
    assert "a → b → a" in refused(project, "submit", "a")["message"]


def test_a_branch_that_brings_a_broken_policy(project):
    project.policy(policy(unit="true")).branch("a", {POLICY: "[tests]\ncomand = 'x'"})
    assert "on a, " in (message := refused(project, "submit", "a")["message"])
    assert "the nearest is `command`" in message


def test_unknown_names(project):
    project.policy(policy(unit="true")).branch("feature")
    assert "the nearest is feature" in refused(project, "submit", "featur")["message"]
    assert refused(project, "submit", "feature", "--to", "feature")["kind"] == "not-a-target"
    assert refused(project, "submit", "feature", "--after", 9)["kind"] == "unknown-submission"
    for command in ("status", "wait", "log", "withdraw"):
        assert refused(project, command, 10**15)["kind"] == "unknown-submission"
    assert refused(project, "status", "../HEAD")["kind"] == "unknown-branch"
    assert refused(project, "wait", "feature")["next"] == ["sluice submit feature"]


def test_a_detached_head(project):
    project.policy(policy(unit="true")).git("checkout", "--detach")
    assert refused(project, "submit")["kind"] == "detached-head"


def test_unrelated_histories(project):
    project.policy(policy(unit="true")).git("checkout", "--orphan", "stranger")
    project.commit({"x": ""})
    assert refused(project, "submit")["kind"] == "unrelated"


def test_git_too_old(project, tmp_path, monkeypatch):
    project.policy(policy(unit="true")).branch("a")
    (old := tmp_path / "git").write_text(
        '#!/bin/sh\ncase "$*" in *version) echo git version 2.34.1; exit;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert "2.38" in refused(project, "submit", "a")["message"]


def test_usage(project):
    assert refused(project, "submt", code=64)["next"][0] == "sluice submit"
    assert "90s" in refused(project, "wait", "--timeout", "soon", code=64)["message"]


def test_bad_host_settings(project, host_settings):
    project.policy(policy(unit="true")).branch("a")
    host_settings("[runs]\nmax = 'two'\n")
    assert "`runs.max` must be a whole number" in refused(project, "submit", "a")["message"]


def test_a_full_queue(project):
    project.policy(policy(unit="true")).sluice("pause")
    with opening.for_writing(repository.find(project.path)) as db, db.writing():
        for n in range(1, admission.MOST_QUEUED + 1):
            submissions.TABLE.insert(db, Submission(n, "main", f"b{n}", "0" * 40, "a", "h", 0.0))

    assert project.branch("a").json("submit", code=2)["error"]["kind"] == "queue-full"


@pytest.mark.parametrize(
    ("branches", "said"),
    [("[branches.mian]", "no [branches.main]"), ("[branches.main]\nremote = 'orign'", "orign")],
)
def test_a_policy_that_would_shut_the_queue(project, branches, said):
    project.policy(policy(unit="true")).branch("a", {POLICY: f"tests.command = 'true'\n{branches}"})
    assert said in refused(project, "submit", "a")["message"]


def test_views_say_why_a_target_can_take_nothing(project):
    project.policy("[tests]\ncomand = 'x'")
    for view in ("status", "overview"):
        assert "the nearest is `command`" in project.sluice(view).stdout
