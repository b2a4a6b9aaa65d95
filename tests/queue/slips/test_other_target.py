import pytest

from tests.policies import policy
from tests.queue.slips.rig import follow, slip


@pytest.fixture(autouse=True)
def release(project):
    project.policy(policy(main="[branches.release]", unit="true"))
    project.git("branch", "release")
    project.commit({"feature": ""})


def test_a_fix_cut_from_main_is_sent_back_and_the_next_steps_land_it_alone(project):
    fix = project.branch("fix")
    before = fix.commit({"second": ""})
    error = fix.json("submit", "--to", "release", code=2)["error"]
    assert error["message"] == (
        f"fix would carry newer work of main into release: 1 commit, up to {project.tip()[:10]}. "
        "Copy its own commits to a branch that starts from release. "
        "If it is meant, submit with --allow other-target."
    )
    assert slip(fix, to="release", allow=["other-target"]) is None
    follow(fix, error["next"])
    assert project.files("release") - project.files("main^") == {"fix.txt", "second"}
    assert project.tip("fix") == before


def test_the_fix_leaves_out_a_merge_of_main_and_needs_no_worktree_on_the_branch(project):
    fix = project.branch("fix", start="release")
    fix.git("merge", "main")
    project.git("worktree", "remove", str(fix.path))
    project.git("branch", "fix-release")
    follow(project, slip(project, "fix", to="release").next[:1])
    assert project.files("HEAD") - project.files("release") == {"fix.txt"}


def test_a_fix_cut_from_the_release_may_land_on_both(project):
    fix = project.branch("fix", start="release")
    project.git("merge", "fix")
    assert slip(fix, to="release") is None


def test_main_itself_may_be_submitted_but_not_a_copy_of_it(project):
    assert slip(project, to="release") is None
    project.git("branch", "copy")
    assert "Change" in follow(project, slip(project, "copy", to="release").next)
