"""Branches that are built on one another, whether or not they say so."""

import subprocess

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


def test_a_parent_that_was_rewound_lands_with_its_child_if_an_operator_says_so(project):
    before = project.policy(policy(main=SQUASH, unit="true")).tip()
    project.branch("a").sluice("submit")
    project.git("reset", "-q", "--hard", before)

    project.branch("b", start="a").sluice("submit", "--after", 1, "--allow", "removed")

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


@pytest.mark.parametrize("withdrawn", [1, 2])
def test_a_branch_is_stacked_on_every_queued_one_that_it_holds(project, withdrawn):
    project.policy(policy(unit="true")).sluice("pause")
    for name in "ab":
        project.branch(name).sluice("submit", "--no-wait")
    both = project.branch("c", start="a")
    both.git("merge", "--no-edit", "b")

    assert both.json("submit", "--no-wait")["stacked_on"] == [1, 2]
    assert "waiting on #1, #2" in both.sluice("status").stdout
    project.sluice("withdraw", withdrawn)
    project.sluice("resume")

    assert project.json("wait", 3, code=2)["failure"]["parent"] == withdrawn
    assert states(project, [3 - withdrawn]) == ["landed"]
    assert len({"a.txt", "b.txt", "c.txt"} & project.files()) == 1


def test_a_parent_is_found_however_far_down(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("a").sluice("submit", "--no-wait")
    commit = "commit refs/heads/b\ncommitter T <t@example.com> 0 +0000\ndata 0\n"
    stream = f"{commit}from refs/heads/a\n" + commit * 1500
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.path, input=stream.encode(), check=True
    )

    assert project.json("submit", "b", "--no-wait")["after"] == 1
