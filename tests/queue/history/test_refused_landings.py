"""What is wrong with one submission goes back to it, and the rest land."""

import pytest

from tests.fleet import REMOTE, publish
from tests.policies import outcomes, policy, states, submit_together
from tests.project import eventually

NO_BAD_FILES = """while read old new ref; do
  ! git ls-tree --name-only $new 2>/dev/null | grep -q ^bad || { echo no bad files; exit 1; }
done"""


@pytest.fixture
def remote(project):
    return publish(project.policy(policy(main=REMOTE, unit="true")))


def hook(folder, name, script):
    (path := folder / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("names", [["bad"], ["a", "bad", "b", "c"], ["bad1", "bad2", "a"]])
def test_a_commit_that_the_remote_refuses_goes_back_with_its_words(project, remote, names):
    hook(remote.path, "pre-receive", NO_BAD_FILES)
    for name in names:
        project.branch(name)

    for outcome in outcomes(project, submit_together(project, *names)):
        if outcome["branch"].startswith("bad"):
            assert "remote: no bad files" in outcome["failure"]["tail"]
        else:
            assert outcome["state"] == "landed"
    assert remote.git("for-each-ref", "refs/sluice") == ""


def test_it_is_found_on_a_remote_that_takes_no_other_refs(project, remote):
    only_branches = "case $1 in refs/heads/*) ;; *) exit 1; esac"
    hook(remote.path, "pre-receive", NO_BAD_FILES), hook(remote.path, "update", only_branches)
    project.branch("bad"), project.branch("a")
    assert states(project, submit_together(project, "bad", "a")) == ["failed", "landed"]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("pre-receive", "echo not now; exit 1"),
        ("update", "echo not now; test $1 != refs/heads/main"),
    ],
)
def test_a_remote_that_refuses_everyone_holds_the_queue_and_blames_nobody(
    project, remote, name, script
):
    guard = hook(remote.path, name, script)
    project.branch("a"), project.branch("b")
    numbers = submit_together(project, "a", "b")

    assert "not now" in eventually(lambda: project.json("status", "main")["held"])
    guard.unlink()

    assert states(project, numbers) == ["landed"] * 2


def test_the_local_target_has_the_work_when_submit_says_landed(project, remote):
    slow = '[ $1 = prepared ] && grep -q " refs/heads/main$" && sleep 1; exit 0'
    hook(project.path / ".git", "reference-transaction", slow)
    project.branch("a").sluice("submit")
    assert "a.txt" in project.files()


def test_or_else_it_says_why_not(project, remote):
    branch = project.branch("a")
    project.commit({"mine": ""})
    assert (
        "the local main does not have it yet: the local main has commits that the remote's does not"
        in branch.sluice("submit").stdout
    )


def test_a_path_that_the_checked_out_target_could_never_take_goes_back(project):
    project.commit({".gitignore": "node_modules/\n", "node_modules/package": ""})
    project.policy(policy(unit="true"))
    project.branch("a"), project.branch("b")
    ((link := project.branch("link")).path / "node_modules").symlink_to(
        project.path / "node_modules"
    )
    link.commit({})

    first, refused, last = outcomes(project, submit_together(project, "a", "link", "b"))

    assert (first["state"], last["state"]) == ("landed", "landed")
    assert (refused["failure"]["refusal"], "node_modules" in refused["failure"]["tail"]) == (
        "unwritable",
        True,
    )
