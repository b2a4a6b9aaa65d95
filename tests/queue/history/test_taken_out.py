"""What was removed from the target, or withdrawn, does not ride back in on another branch."""

import json

import pytest

from tests.fleet import publish
from tests.policies import policy, states
from tests.project import Project
from tests.queue.history.moves import follow, land

AGENT = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s"}


def refusal(branch, *options, **how):
    done = branch.sluice("submit", "--no-wait", "--json", *options, code=2, **how)
    return json.loads(done.stdout)["error"]


@pytest.mark.parametrize("start", ["main", "leak"])
def test_a_removed_landing_is_refused_with_the_rebase_that_drops_it(project, method, start):
    landed = land(project.branch("leak"))
    work = project.branch("work", start=start)
    project.git("reset", "--hard", landed["onto"])

    error = refusal(work)
    assert (error["kind"], "--allow" in " ".join(error["next"])) == ("removed", False)

    follow(work, error["next"])
    assert {"leak.txt", "work.txt"} & project.files() == {"work.txt"}


def test_one_that_is_queued_when_the_commit_is_removed_is_sent_back(project, method):
    project.commit({"leak.txt": ""})
    work = project.branch("work")
    project.sluice("pause")
    work.sluice("submit", "--no-wait")
    project.git("reset", "--hard", "main^")
    project.sluice("resume")

    outcome = work.json("wait", code=2)
    assert outcome["failure"]["refusal"] == "removed"

    follow(work, outcome["next"])
    assert {"leak.txt", "work.txt"} & project.files() == {"work.txt"}


def test_only_an_operator_can_allow_it(project, method):
    landed = land(leak := project.branch("leak"))
    project.git("reset", "--hard", landed["onto"])

    assert refusal(leak)["message"] == (
        "leak holds only the work of #1, which was removed from main;"
        " an operator can bring it back with --allow removed"
    )
    assert refusal(leak, "--allow", "removed", env=AGENT)["kind"] == "operator-only"
    leak.sluice("submit", "--allow", "nothing", code=64)
    leak.sluice("submit", "--allow", "removed")
    project.branch("next", start="leak").sluice("submit")
    assert {"leak.txt", "next.txt"} <= project.files()


def test_a_commit_whose_patch_the_target_still_has_was_not_removed(project, method, tmp_path):
    project.commit({"list": "1\n2\n3\n4\n5\n"})
    publish(project).git("clone", "-q", ".", str(tmp_path / "peer"))
    (peer := Project(tmp_path / "peer")).commit({"list": "one\n2\n3\n4\n5\n"})
    peer.git("push", "-q")
    land(first := project.branch("first", {"list": "1\n2\n3\nfour\n5\n"}))
    branches = project.branch("a"), project.branch("b", start="first")
    project.git("pull", "-q", "--rebase", "origin", "main")

    assert [branch.json("submit")["state"] for branch in (first, *branches)] == ["landed"] * 3


def test_a_withdrawn_commit_is_refused_but_not_to_its_own_branch(project, method):
    project.sluice("pause")
    (unwanted := project.branch("unwanted")).sluice("submit", "--no-wait")
    work = project.branch("work", start="unwanted")
    project.sluice("withdraw", 1)
    project.sluice("resume")

    error = refusal(work)
    assert error["message"] == (
        "work holds the commit of #1 (unwanted), which was withdrawn. Drop it from the branch;"
        " or an operator can bring it back with --allow withdrawn"
    )
    follow(work, error["next"])
    assert "unwanted.txt" not in project.files()
    unwanted.sluice("submit")


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_rebase_does_not_let_a_withdrawn_commit_in(project, is_queued):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("unwanted").sluice("submit", "--no-wait")
    work = project.branch("work", start="unwanted")
    project.commit({"later": ""})
    work.git("rebase", "main")
    if is_queued:
        work.sluice("submit", "--no-wait")
    project.sluice("withdraw", 1)
    project.sluice("resume")

    if is_queued:
        assert project.json("wait", 2, code=2)["failure"]["refusal"] == "withdrawn"
    follow(work, refusal(work)["next"])

    assert {"unwanted.txt", "work.txt"} & project.files() == {"work.txt"}


def test_two_withdrawn_branches_are_dropped_together(project):
    project.policy(policy(unit="true")).sluice("pause")
    work = project.branch("work")
    for name in "ab":
        project.sluice("withdraw", project.branch(name).json("submit", "--no-wait")["number"])
        work.git("merge", "--no-edit", name)
    project.sluice("resume")

    follow(work, refusal(work)["next"])

    assert {"a.txt", "b.txt", "work.txt"} & project.files() == {"work.txt"}


def test_one_that_is_withdrawn_behind_the_branch_that_holds_it_stays_out(project):
    project.policy(policy(unit="true")).sluice("pause")
    lower = project.branch("lower")
    project.branch("upper", start="lower").sluice("submit", "--no-wait")
    project.sluice("withdraw", lower.json("submit", "--no-wait")["number"])
    project.sluice("resume")

    assert project.json("wait", 1, code=2)["failure"]["refusal"] == "withdrawn"


def test_a_replaced_submission_was_not_taken_out(project):
    project.policy(policy(unit="true")).sluice("pause")
    (lower := project.branch("lower")).sluice("submit", "--no-wait")
    upper = project.branch("upper", start="lower")
    lower.commit({"more": ""})
    for branch in (lower, upper):
        branch.sluice("submit", "--no-wait")
    project.sluice("resume")

    assert states(project, [2, 3]) == ["landed"] * 2


def test_commits_that_are_on_the_upstream_keep_their_ids(project, method, tmp_path):
    publish(project).git("clone", "-q", ".", str(tmp_path / "peer"))
    theirs = (peer := Project(tmp_path / "peer")).commit({"theirs": ""})
    peer.git("push", "-q")
    project.git("fetch", "-q")
    work = project.branch("work", start="origin/main")

    if method != "merge":
        assert refusal(work)["kind"] == "upstream-commits"
        project.git("merge", "--ff-only", "origin/main")
    work.sluice("submit")

    assert project.git("merge-base", theirs, "main") == theirs


def test_a_landing_that_is_cut_out_from_under_a_later_one_stays_out(project, method):
    first = land(project.branch("leak"))
    land(project.branch("later"))
    work = project.branch("work")
    project.git("rebase", "--onto", first["onto"], first["landed_as"])

    follow(work, refusal(work)["next"])

    assert {"leak.txt", "later.txt", "work.txt"} & project.files() == {"later.txt", "work.txt"}


def test_a_rebase_that_gives_a_removed_commit_a_new_id_does_not_hide_it(project, method):
    landed = land(project.branch("leak"))
    work = project.branch("work")
    project.git("reset", "--hard", landed["onto"])
    project.commit({"other": ""})
    work.git("rebase", "main")

    follow(project, project.json("submit", "work", code=2)["error"]["next"])

    assert {"leak.txt", "work.txt"} & project.files() == {"work.txt"}


def test_a_renamed_branch_may_submit_what_it_withdrew(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.sluice(
        "withdraw", (branch := project.branch("a")).json("submit", "--no-wait")["number"]
    )
    project.sluice("resume")
    branch.git("branch", "-m", "better")
    assert branch.json("submit")["state"] == "landed"


def test_a_commit_that_its_branch_has_submitted_again_under_a_fix_is_not_withdrawn(project):
    project.policy(policy(unit="true")).sluice("pause")
    (lower := project.branch("lower")).sluice("submit", "--no-wait")
    project.sluice("withdraw", 1)
    lower.commit({"fix": ""})
    lower.sluice("submit", "--no-wait")
    project.branch("upper", start="lower").sluice("submit", "--no-wait")
    project.sluice("resume")

    assert states(project, [2, 3]) == ["landed"] * 2


def test_a_copy_is_found_however_many_commits_were_removed(project):
    project.policy(policy(unit="true"))
    removed = []
    for number in range(25):
        removed.append(project.commit({f"leak{number}": ""}))
        project.git("reset", "--hard", "main^")
    (work := project.branch("work")).git("cherry-pick", max(removed))

    assert refusal(work)["kind"] == "removed"


def test_the_fix_keeps_the_commits_that_the_withdrawn_branch_was_cut_from(project):
    project.policy(policy(unit="true")).sluice("pause")
    work = project.branch("work")
    project.branch("side", start="work").sluice("submit", "--no-wait")
    work.git("merge", "--no-edit", "side")
    work.commit({"more.txt": ""})
    project.sluice("withdraw", 1)
    project.sluice("resume")

    follow(work, refusal(work)["next"])

    assert {"work.txt", "side.txt", "more.txt"} & project.files() == {"work.txt", "more.txt"}


def test_a_branch_may_merge_one_that_was_stacked_on_it(project):
    project.policy(policy(unit="true")).sluice("pause")
    (lower := project.branch("lower")).sluice("submit", "--no-wait")
    project.branch("upper", start="lower").sluice("submit", "--no-wait")
    lower.git("merge", "--no-edit", "--no-ff", "upper")
    lower.sluice("submit", "--no-wait")
    project.sluice("resume")

    assert states(project, [3]) == ["landed"]
