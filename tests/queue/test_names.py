"""A branch may be named like a submission's number."""

import shlex

import pytest

from tests.policies import NO_BAD_FILES, policy


@pytest.fixture
def queue(project):
    """Queues new branches on a paused target."""
    project.policy(policy(unit=NO_BAD_FILES)).sluice("pause")

    def queue(*names):
        return [project.branch(name).json("submit", "--no-wait") for name in names]

    return queue


def follow(project, step, code=0):
    return project.json(*shlex.split(step, comments=True)[1:], code=code)


def test_withdraw_refuses_a_name_with_two_meanings_and_spells_both(project, queue):
    queue("other", "1")
    assert project.sluice("withdraw", 1, code=2).stderr == (
        "sluice: 1 could be #1 (other) or the branch 1 (#2);"
        " write '#1' for the number, or refs/heads/1 for the branch\n"
        "next: sluice status '#1'\n"
        "next: sluice status refs/heads/1\n"
    )
    error = project.json("withdraw", 1, code=2)["error"]
    shown = [follow(project, step) for step in error["next"]]
    assert error["kind"] == "ambiguous-name"
    assert [(s["branch"], s["ended"]) for s in shown] == [("other", None), ("1", None)]
    assert project.json("withdraw", "refs/heads/1")["number"] == 2
    assert project.json("withdraw", "#1")["number"] == 1


def test_the_numbers_spelling_is_never_a_branch_too(project, queue):
    queue("other", "#1")
    steps = project.json("withdraw", "#1", code=2)["error"]["next"]
    withdrawn = [follow(project, step.replace("status", "withdraw")) for step in steps]
    assert [(s["number"], s["state"]) for s in withdrawn] == [(1, "withdrawn"), (2, "withdrawn")]


def test_a_branch_counts_while_it_exists_or_is_queued(project, queue):
    queue("other")
    project.git("branch", "1")
    assert project.json("withdraw", 1, code=2)["error"]["next"] == ["sluice status '#1'"]
    project.git("branch", "-f", "1", "other")
    project.sluice("submit", 1, "--no-wait")
    project.git("branch", "-D", "1")
    project.sluice("withdraw", 1, code=2)
    project.sluice("withdraw", 2)
    assert project.json("withdraw", 1)["branch"] == "other"


def test_a_name_with_one_meaning_is_taken(project, queue):
    queue("1", "4711")
    assert [project.json("withdraw", name)["number"] for name in ("1", "4711")] == [1, 2]


def test_the_steps_that_sluice_prints_still_mean_the_number(project, queue):
    queued, _ = queue("bad", "1")
    project.sluice("resume")
    failed = follow(project, queued["next"][0], code=1)
    assert follow(project, failed["next"][0])["lines"] == ["bad.txt"]
    assert "waiting for #1, though 1 could be" in project.sluice("wait", 1, code=1).stderr
    assert project.json("wait", "refs/heads/1")["state"] == "landed"


def test_a_target_named_in_digits_does_not_hide_a_submission(project):
    project.policy(policy(main="[branches.1]", unit="true")).git("branch", "1")
    assert project.json("status", 1)["schema"] == "sluice/branch@1"
    project.branch("a").sluice("submit", "--to", 1)
    assert project.json("status", 1)["branch"] == "a"
    assert project.json("status", "refs/heads/1")["schema"] == "sluice/branch@1"
