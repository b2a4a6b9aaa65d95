"""What becomes of a branch's commits and their messages."""

import pytest

from tests.policies import policy
from tests.queue.history.moves import content


def landing(project, method):
    return project.policy(policy(main=f'land = "{method}"', unit="true")).tip()


def subjects(project, since):
    return project.git("log", "--reverse", "--format=%s", f"{since}..main").splitlines()


def test_a_rebase_folds_fixups_into_their_commits(project):
    before, branch = landing(project, "rebase"), project.branch("a")
    second = branch.commit({"b.txt": "one\n"}, "Add b\n\nFixes: 7")
    branch.commit({"a.txt": "two\n"}, "fixup! Work on a")
    branch.commit({"b.txt": "two\n"}, f"squash! {second[:7]}\n\nIt needed two.\n\nFixes: 8")
    branch.commit({"a.txt": "three\n"}, "fixup! fixup! Work on")
    branch.commit({}, "amend! Work on a\n\nAdd a")

    branch.sluice("submit")

    assert subjects(project, before) == ["Add a", "Add b"]
    assert (project.git("show", "main~:a.txt"), "b.txt" in project.files("main~")) == (
        "three",
        False,
    )
    assert project.git("log", "-1", "--format=%b").startswith(
        "It needed two.\n\nFixes: 7\nFixes: 8\nSluice"
    )


def test_a_fixup_that_does_not_apply_in_its_place_is_squashed(project):
    before, branch = landing(project, "rebase"), project.branch("a")
    branch.commit({"a.txt": "two\n"}, "Change a")
    branch.commit({"a.txt": "three\n"}, "fixup! Work on a")

    branch.sluice("submit")

    assert (subjects(project, before), content(project, "a.txt")) == (["Work on a"], "three")
    assert "fixup!" not in project.git("log", "-1", "--format=%B")


@pytest.mark.parametrize("method", ["rebase", "squash"])
def test_a_fixup_of_a_commit_that_has_landed_stands_by_itself(project, method):
    before, branch = landing(project, method), project.branch("a")
    branch.sluice("submit")
    branch.commit({"a.txt": "two\n"}, "fixup! Work on a")
    branch.sluice("submit")
    assert subjects(project, before) == ["Work on a", "Follow up: Work on a"]


def test_a_squash_keeps_every_commits_trailers_as_trailers(project):
    landing(project, "squash")
    branch = project.branch("a")
    branch.commit(
        {"b": ""}, "Add b\n\nNote: not a trailer\nas this line shows\n\nFixes: 7\n  and 8"
    )
    branch.commit({"c": ""}, "Add c\n\nloose words\nSigned-off-by: A <a@example.com>")
    branch.commit({"d": ""}, "Add d\n\nSigned-off-by: A <a@example.com>")

    branch.sluice("submit")

    trailers = project.git("log", "-1", "--format=%(trailers:only,unfold)").splitlines()
    assert trailers[:3] == [
        "Fixes: 7 and 8",
        "Signed-off-by: A <a@example.com>",
        "Sluice-Submission: 1",
    ]
    assert "loose words" in project.git("log", "-1", "--format=%b")


def test_status_says_when_the_branch_has_moved_on(project):
    landing(project, "merge")
    submitted = (branch := project.branch("a")).json("submit")["commit"]
    assert branch.json("status")["moved_to"] is None
    newer = branch.commit({"more": ""})

    said = f"a has moved on to {newer[:10]} since it was submitted; this is about {submitted[:10]}."
    assert all(said in branch.sluice(command).stdout for command in ("status", "wait"))
    branch.sluice("submit")
    assert project.json("status", 1)["moved_to"] is None
