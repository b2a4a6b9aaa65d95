"""A reverted landing comes back with its own branch, and with no other."""

import time

import pytest

from tests.policies import policy
from tests.project import Project
from tests.queue.history.moves import content, follow, land, revert


@pytest.fixture
def reverted(project, method):
    """A branch of two commits that has landed, and been reverted."""
    branch = project.branch("a", {"a.txt": "one\n"})
    branch.commit({"b.txt": "one\n"})
    revert(project, land(branch))
    return branch


def test_the_same_commit_brings_the_work_back_and_says_so(project, reverted):
    said = reverted.sluice("submit").stdout

    assert {"a.txt", "b.txt"} <= project.files()
    assert said.splitlines()[1] == "it brings back #1, which had been reverted"
    assert reverted.json("submit")["landed_as"] == project.tip()


def test_it_comes_back_whole_with_a_fix_on_top_however_often(project, reverted, method):
    for version in ("two", "three"):
        reverted.commit({"a.txt": f"{version}\n"})
        landed = land(reverted)
        assert (content(project, "a.txt"), content(project, "b.txt")) == (version, "one")
        steps = project.git("rev-list", "--first-parent", f"{landed['onto']}..main").split()
        assert len(steps) == (2 if method == "rebase" else 1)
        revert(project, landed)
        assert {"a.txt", "b.txt"}.isdisjoint(project.files())


def test_a_revert_made_by_hand_among_other_changes_counts(project, method):
    land(branch := project.branch("a"))
    project.commit({"a.txt": None, "other": ""}, "Tidy up")
    branch.sluice("submit")
    assert {"a.txt", "other"} <= project.files()


def test_a_file_that_later_work_removed_is_no_revert(project, method):
    land(branch := project.branch("a", {"a.txt": "one\n", "b.txt": "two\n"}))
    project.commit({"a.txt": None})
    branch.commit({"c.txt": ""})
    assert branch.json("submit")["why"] is None
    assert {"a.txt", "b.txt", "c.txt"} & project.files() == {"b.txt", "c.txt"}


def test_a_revert_that_was_itself_reverted_leaves_nothing_to_bring_back(project, reverted):
    project.git("revert", "--no-edit", f"{project.json('status', 1)['landed_as']}..main")
    project.commit({"a.txt": "later\n"})
    reverted.commit({"c.txt": ""})
    assert (reverted.json("submit")["why"], content(project, "a.txt")) == (None, "later")


@pytest.mark.parametrize("start", ["a", "a~"])
def test_no_other_branch_brings_it_back(project, reverted, start):
    project.branch("c", start=start).sluice("submit")
    assert {"a.txt", "b.txt", "c.txt"} & project.files() == {"c.txt"}


def test_nor_does_its_own_once_it_has_merged_the_revert(project, reverted):
    reverted.git("merge", "--no-edit", "main")
    reverted.commit({"c.txt": ""})
    assert "#1 stays reverted" in reverted.json("submit")["why"]
    assert {"a.txt", "b.txt", "c.txt"} & project.files() == {"c.txt"}


def test_the_same_commit_under_another_name_is_not_told_that_it_landed(project, reverted):
    reverted.git("switch", "-c", "renamed")
    outcome = reverted.json("submit", code=2)
    assert outcome["failure"]["refusal"] == "reverted"

    follow(reverted, outcome["next"])
    assert {"a.txt", "b.txt"} <= project.files()


def test_a_revert_that_cannot_be_undone_cleanly_is_refused_with_the_commands(project, reverted):
    project.commit({"b.txt": "later\n"})
    reverted.commit({"c.txt": "fix\n"})

    outcome = reverted.json("submit", code=2)

    assert outcome["failure"]["tail"] == (
        "the work of #1 was reverted on main, and bringing it back conflicts with later work in"
        " b.txt. If it is to come back, put it on a new branch, and resolve any conflict before"
        " the next step"
    )
    switch, pick, *rest = outcome["next"]
    resolve = "echo both >b.txt && git add b.txt && GIT_EDITOR=true git cherry-pick --continue"
    follow(reverted, [switch, f"{pick} || {{ {resolve}; }}", *rest])
    assert [content(project, f"{name}.txt") for name in "abc"] == ["one", "both", "fix"]


def test_a_conflict_elsewhere_gets_a_fix_that_does_not_accept_the_revert(project, reverted):
    project.commit({"README": "theirs\n"})
    reverted.commit({"README": "ours\n"})
    outcome = reverted.json("submit", code=2)
    assert (outcome["failure"]["refusal"], "git merge main" in outcome["next"]) == (
        "reverted",
        False,
    )


def test_lines_that_were_only_moved_were_not_reverted(project, method):
    project.commit({"notes": "new:\n1\n2\nold:\n"})
    land(branch := project.branch("a", {"notes": "new:\nnote\n1\n2\nold:\n"}))
    project.commit({"notes": "new:\n1\n2\nold:\nnote\n"})
    branch.commit({"c.txt": ""})
    branch.sluice("submit")
    assert content(project, "notes").count("note") == 1


def test_a_submission_from_before_the_revert_does_not_undo_it(project, method):
    landed = land(branch := project.branch("a"))
    branch.commit({"c.txt": ""})
    project.sluice("pause")
    branch.sluice("submit", "--no-wait")
    revert(project, landed)
    project.git("commit", "--amend", "--no-edit", f"--date={int(time.time()) + 2} +0000")
    project.sluice("resume")
    assert branch.json("wait", code=2)["failure"]["refusal"] == "reverted"


@pytest.mark.parametrize("how", ["merge --no-edit", "rebase"])
def test_a_branch_that_has_only_caught_up_with_the_revert_has_not_landed(project, method, how):
    revert(project, land(branch := project.branch("a")))
    branch.git(*how.split(), "main")
    follow(branch, branch.json("submit", code=2)["next"])
    assert "a.txt" in project.files()


def test_nor_has_one_whose_work_came_and_went_with_its_child(project, method):
    lower = project.branch("lower")
    revert(project, land(project.branch("upper", start="lower")))
    follow(project, project.json("submit", "lower", code=2)["next"])
    assert {"lower.txt", "upper.txt"} & project.files() == {"lower.txt"}
    assert (project.git("branch", "--show-current"), lower.tip("HEAD") != lower.tip("lower")) == (
        "main",
        True,
    )


def test_a_branch_that_has_resolved_its_conflicts_does_not_meet_them_again(project, method):
    project.commit({"log": "start\n"})
    land(branch := project.branch("a", {"log": "a\nstart\n"}))
    land(project.branch("b", {"log": "b\na\nstart\n"}))
    branch.git("merge", "--no-edit", "-X", "theirs", "main")
    branch.commit({"log": "again\nb\na\nstart\n"})
    branch.sluice("submit")
    assert content(project, "log") == "again\nb\na\nstart"


def test_what_is_left_of_an_amended_landing_comes_back(project, reverted):
    reverted.git("reset", "--hard", "HEAD^")
    reverted.commit({"c.txt": "in place of b\n"})
    assert "brings back #1" in (reverted.json("submit")["why"] or "")
    assert {"a.txt", "b.txt", "c.txt"} & project.files() == {"a.txt", "c.txt"}


def test_an_amended_landing_brings_back_none_of_the_branch_below_it(project, method):
    lower = land(project.branch("lower"))
    (branch := project.branch("a", start="lower")).commit({"b.txt": "one\n"})
    revert(project, land(branch))
    revert(project, lower)
    branch.write({"b.txt": "two\n"})
    branch.git("commit", "-a", "--amend", "--no-edit")
    branch.sluice("submit")
    assert {"a.txt", "b.txt", "lower.txt"} & project.files() == {"a.txt", "b.txt"}


def test_a_renamed_branch_is_still_its_own(project, reverted):
    reverted.git("branch", "-m", "better")
    reverted.commit({"c.txt": ""})
    reverted.sluice("submit")
    assert {"a.txt", "b.txt", "c.txt"} <= project.files()


def test_work_that_was_put_back_piece_by_piece_has_landed(project, reverted):
    project.commit({"a.txt": "one\n"})
    project.commit({"b.txt": "one\n"})
    assert reverted.json("submit")["state"] == "landed"


def test_an_empty_merge_of_the_revert_has_not_landed(project, reverted):
    reverted.git("merge", "--no-edit", "--no-ff", "main")
    assert reverted.json("submit", code=2)["failure"]["refusal"] == "reverted"


def only_its_own_brings_it_back(project, branch):
    project.branch("c", start="a").sluice("submit")
    assert {"a.txt", "b.txt", "c.txt"} & project.files() == {"c.txt"}
    branch.commit({"a.txt": "two\n"})
    branch.sluice("submit")
    assert (content(project, "a.txt"), content(project, "b.txt")) == ("two", "one")


def test_the_way_of_landing_may_change_after_the_revert(project, reverted, method):
    other = "squash" if method == "merge" else "merge"
    project.policy(policy(main=f'land = "{other}"', unit="true"))
    only_its_own_brings_it_back(project, reverted)


def test_the_landing_may_be_rebased_before_the_revert(project, method):
    (branch := project.branch("a", {"a.txt": "one\n"})).commit({"b.txt": "one\n"})
    project.branch("upstream")
    land(branch)
    project.git("rebase", "upstream")
    project.git("revert", "--no-edit", "upstream..main")
    only_its_own_brings_it_back(project, branch)


@pytest.mark.parametrize("kind", ["sha256", "shallow"])
def test_the_same_commit_comes_back_again_and_again(project, method, tmp_path, kind):
    if kind == "shallow":
        project.git("clone", "-q", "--depth=1", f"file://{project.path}", str(tmp_path / kind))
        other = Project(tmp_path / kind)
    else:
        other = Project.create(tmp_path / kind, "--object-format=sha256")
        other.policy(policy(main=f'land = "{method}"', unit="true"))
    branch = other.branch("a")
    for _ in range(3):
        landed = land(branch)
        assert "a.txt" in other.files()
        revert(other, landed)
