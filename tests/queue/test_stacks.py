"""Branches that are built on one another, whether or not they say so."""

import pytest

from tests.policies import NO_BAD_FILES, policy, states, submit_together

SQUASH = 'land = "squash"'


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_what_the_upper_branch_removes_stays_removed(project, method, order):
    project.policy(policy(main=f'land = "{method}"', unit="true"))
    project.branch("a", {"a.txt": "", "debug.txt": "x\n"})
    project.branch("b", {"debug.txt": None, "b.txt": ""}, start="a")

    assert states(project, submit_together(project, *order)) == ["landed"] * 2
    assert {"a.txt", "b.txt", "debug.txt"} & project.files() == {"a.txt", "b.txt"}


def test_undoing_a_squashed_branch_is_not_nothing(project):
    landed = project.policy(policy(main=SQUASH, unit="true")).branch("a")
    landed.sluice("submit")
    assert "nothing was run" in landed.sluice("check").stdout

    project.branch("b", {"a.txt": None}, start="a").sluice("submit")

    assert "a.txt" not in project.files()


def test_a_parent_that_was_rewound_lands_with_its_child(project):
    before = project.policy(policy(main=SQUASH, unit="true")).tip()
    project.branch("a").sluice("submit")
    project.git("reset", "-q", "--hard", before)

    project.branch("b", start="a").sluice("submit", "--after", 1)

    assert {"a.txt", "b.txt"} <= project.files()


def test_a_withdrawn_commit_does_not_ride_in_on_another(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("a").sluice("submit", "--no-wait")
    project.branch("b", start="a").sluice("submit", "--no-wait")
    project.sluice("withdraw", 1)
    project.sluice("resume")

    assert "stacked on #1, which was withdrawn" in project.sluice("wait", 2, code=2).stdout
    assert "a.txt" not in project.files()


def test_a_child_with_nothing_of_its_own_shares_its_parents_fate(project):
    project.policy(policy(main=SQUASH, unit=NO_BAD_FILES)).sluice("pause")
    project.branch("bad").sluice("submit", "--no-wait")
    project.git("branch", "child", "bad")
    project.sluice("submit", "child", "--after", 1, "--no-wait")
    project.sluice("resume")

    assert states(project, [1, 2]) == ["failed", "failed"]


def test_children_cannot_go_first_without_their_parent(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("a").sluice("submit", "--no-wait")
    project.branch("b", start="a").sluice("submit", "--first", "--no-wait")

    assert [s["number"] for s in project.json("status", "main")["queue"]] == [1, 2]
