"""The steps under `next:` are safe to run as written, from wherever they were printed."""

import re

import pytest

from sluice.frontends.agents.outcomes import message_for
from sluice.git import repository
from sluice.store import opening, submissions
from tests.policies import NO_BAD_FILES, policy, states
from tests.queue.history.moves import content, follow

ADVICE = (
    "Whatever it holds of #1 would land with it. Its own commits belong on that branch's next"
    " version, or on main if there is to be none."
)


def said(worktree, *args, code=0):
    return re.sub(r" · took \S+", "", worktree.sluice(*args, code=code).stdout).splitlines()


def told_by_a_hook(project, number):
    with opening.for_reading(repository.find(project.path)) as db:
        return message_for([submissions.get(db, number)]).splitlines()


def conflict(merge):
    return [
        "#1 late · conflict with main in README",
        "It does not merge onto main. The conflicts are in:",
        "  README",
        "Merge, resolve them, and try again.",
        f"next: {merge}",
        "next: sluice submit late --to main",
    ]


@pytest.fixture
def late(project):
    branch = project.policy(policy(unit="true")).branch("late", {"README": "mine\n"})
    project.commit({"README": "theirs\n"})
    return branch


def test_a_merge_is_aimed_at_the_worktree_that_has_the_branch(project, late):
    there = f"git -C {late.path} merge main"
    assert said(project, "submit", "late", code=2) == conflict(there)
    assert said(late, "status") == conflict("git merge main")
    assert told_by_a_hook(project, 1)[1:] == conflict(there)[1:]
    assert project.json("overview")["branches"][0]["outcomes"][0]["next"][0] == there

    late.git("switch", "-c", "other")
    assert said(late, "status", 1) == conflict("git switch late && git merge main")


def test_a_check_is_repeated_in_its_own_worktree(project, late):
    assert late.json("check", code=2)["next"] == ["git merge main", "sluice check --to main"]
    assert told_by_a_hook(project, -1)[-1] == f"next: (cd {late.path} && sluice check --to main)"


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_a_conflict_names_no_landing_whose_work_the_branch_has(project, method):
    project.policy(policy(main=f'land = "{method}"', unit="true"))
    project.branch("lower", {"README": "lower\n"}).sluice("submit")
    (work := project.branch("work", {"README": "one\n"}, "lower")).sluice("submit")
    project.branch("other", {"README": "theirs\n"}).sluice("submit")
    work.commit({"README": "two\n"})

    assert said(work, "submit", code=2)[0] == "#4 work · conflict with #3 in README"


@pytest.fixture
def stack(project):
    """#2 upper on #1 lower, in a paused queue."""
    project.policy(policy(unit=NO_BAD_FILES)).sluice("pause")
    lower = project.branch("lower", {"lower.txt": "kept\n", "dropped.txt": "dropped\n"})
    upper = project.branch("upper", start="lower")
    for branch in (lower, upper):
        branch.sluice("submit", "--no-wait")
    return lower, upper


def amend(lower):
    lower.git("rm", "dropped.txt")
    lower.git("commit", "--amend", "--no-edit")
    lower.sluice("submit", "--no-wait")


def test_a_child_waits_on_a_successor_that_only_adds(project, stack):
    lower, upper = stack
    project.branch("top", start="upper").sluice("submit", "--no-wait")
    lower.commit({"more": ""})
    lower.sluice("submit", "--no-wait")

    assert said(upper, "status") == ["#2 upper · waiting on #4", "main is paused"]
    assert [s["number"] for s in project.json("status", "main")["queue"]] == [4, 2, 3]
    project.sluice("resume")
    assert states(project, [2, 3, 4]) == ["landed"] * 3


def test_a_successor_that_merged_its_child_does_not_wait_in_a_circle(project, stack):
    lower, _ = stack
    lower.git("merge", "--no-ff", "--no-edit", "upper")
    lower.sluice("submit", "--no-wait")
    project.sluice("resume")

    assert states(project, [2, 3]) == ["landed"] * 2


def test_a_child_is_moved_to_its_amended_parent(project, stack):
    lower, upper = stack
    old = lower.tip("HEAD")
    amend(lower)
    project.sluice("resume")
    assert states(project, [2, 3]) == ["failed", "landed"]

    assert said(project, "status", 2) == [
        "#2 upper · failed: it cannot land without its parent #1",
        "it was stacked on #1, which was replaced by #3",
        ADVICE,
        f"next: git -C {upper.path} rebase --onto main {old[:12]} upper",
        "next: sluice submit upper --to main",
    ]
    assert told_by_a_hook(project, 2)[-2:] == [ADVICE, "next: sluice status 2"]
    follow(project, project.json("status", 2)["next"])
    assert [content(project, f"{name}.txt") for name in ("upper", "dropped")] == ["new", None]
    assert project.json("status", 2)["next"] == ["sluice status 4"]


def test_a_child_that_merged_the_target_takes_only_its_own_commits_along(project, stack):
    lower, upper = stack
    project.commit({"news": ""})
    upper.git("merge", "--no-edit", "main")
    project.sluice("withdraw", 1)
    project.sluice("resume")

    follow(lower, lower.json("wait", 2, code=2)["next"])
    assert {"upper.txt", "lower.txt", "news"} & project.files() == {"upper.txt", "news"}
    assert lower.git("branch", "--show-current") == "lower"


def test_a_child_of_a_failed_parent_waits_for_its_next_version(project):
    project.policy(policy(unit=NO_BAD_FILES)).sluice("pause")
    lower = project.branch("lower", {"lower.txt": "", "dropped.txt": "", "bad": ""})
    upper, old = project.branch("upper", start="lower"), lower.tip("HEAD")
    for branch in (lower, upper):
        branch.sluice("submit", "--no-wait")
    project.sluice("resume")

    assert said(upper, "wait", code=1) == [
        "#2 upper · failed with its parent #1",
        "it was stacked on #1, which failed · once lower is submitted again, `sluice status 2`"
        " gives the commands for this branch",
        "  | bad",
        ADVICE,
        "next: sluice status 1",
    ]
    project.sluice("pause")
    lower.commit({"bad": None})
    lower.sluice("submit", "--no-wait")
    assert upper.json("status")["next"] == ["sluice submit --after 3 upper --to main"]

    lower.git("reset", "--soft", "HEAD^")
    amend(lower)
    rebase, submit = upper.json("status")["next"]
    assert rebase == f"git rebase --onto {lower.tip('HEAD')[:12]} {old[:12]} upper"
    project.sluice("resume")
    follow(upper, [rebase, submit])
    assert {"upper.txt", "dropped.txt"} & project.files() == {"upper.txt"}
