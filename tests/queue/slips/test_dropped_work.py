import pytest

from tests.git.rig import attempt, clone, script
from tests.queue.slips.rig import edit, follow, slip


@pytest.fixture
def work(project):
    """It conflicts with main in line 1. Main has also changed line 15, and other files."""
    work = project.branch("work")
    edit(work, l1="ours", l8="ours")
    edit(project, {"fix": b"\0binary", "crlf": "a \r\n", "README": None}, l1="theirs", l15="fixed")
    return work


def keep_our_files(work):
    assert attempt(work, "merge", "main").returncode == 1
    work.git("checkout", "--ours", ".")
    return work.commit({})


def objects(project):
    return set((project.path / ".git/objects").rglob("*"))


def test_a_merge_that_keeps_our_tree_is_sent_back_and_the_fix_lands_both(project, work):
    work.git("merge", "-s", "ours", "main")
    project.git("config", "apply.whitespace", "error")
    merge, before = work.tip("HEAD"), objects(project)
    error = project.json("submit", "work", code=2)["error"]
    assert error["message"] == (
        f"the merge {merge[:10]} on work threw away work that had landed on main and was in no "
        "conflict, in README, crlf, fix, text. Landing it would undo that work, so bring it back "
        "first. If it is meant, submit with --allow dropped-work."
    )
    assert objects(project) == before  # a sandbox would not let it write there
    assert slip(work, allow=["dropped-work"]) is None

    follow(project, error["next"])
    lines = project.git("show", "main:text").split("\n")
    assert (lines[1], lines[8], lines[15]) == ("ours", "ours", "fixed")
    assert project.files() & {"fix", "README", "work.txt"} == {"fix", "work.txt"}


def test_taking_our_whole_file_loses_its_other_lines_until_a_commit_repairs_them(work):
    keep_our_files(work)
    edit(work, l10="later")
    assert "no conflict, in text." in slip(work).message
    edit(work, l15="fixed")
    assert slip(work) is None


def test_taking_our_side_of_the_conflict_alone_passes(project):
    work = project.branch("work")
    edit(work, l1="ours")
    edit(project, {"fix": ""}, l1="theirs")
    keep_our_files(work)
    assert slip(work) is None


def test_work_that_came_through_another_branch_counts(project, work):
    project.branch("other")
    work.git("merge", "-s", "ours", "other")
    assert "in README, crlf, fix, text." in slip(work).message


def test_work_that_the_target_has_since_dropped_passes(project, work):
    keep_our_files(work)
    project.commit({"text": (work.path / "text").read_text()})
    assert slip(work) is None


def test_a_branch_may_change_what_it_landed_by_squash(project):
    work = project.branch("work", {"draft": "1"})
    project.commit({"draft": "1"}, f"Squashed\n\nSluice-Commit: {work.tip('HEAD')}")
    work.commit({"draft": None})
    work.git("merge", "-s", "ours", "main")
    assert slip(work) is None


def test_a_merge_driver_may_keep_our_side(project, work):
    work.commit({".gitattributes": "text merge=keep\n"})
    project.git("config", "merge.keep.driver", str(script(project.path.parent / "keep", "true")))
    work.git("merge", "main")
    assert slip(work) is None


def test_a_merge_of_unrelated_history_passes(project):
    work = project.branch("work")
    root = project.git("commit-tree", "-m", "Root", "HEAD^{tree}")
    work.git("merge", "--allow-unrelated-histories", root)
    merge = project.git("commit-tree", "-m", "Import", "-p", root, "-p", "main", "HEAD^{tree}")
    work.git("merge", merge)
    assert slip(work) is None


def test_a_partial_clone_with_no_network_is_judged_by_what_it_has(project, work, tmp_path):
    keep_our_files(work)
    work.commit({"text": "<<<<<<< HEAD\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    options = ("--filter=blob:none", "--branch=work")
    partial = clone(f"file://{project.path}", tmp_path / "partial", *options)
    partial.git("branch", "main", "origin/main")
    partial.git("show", "main:.config/sluice.toml")
    partial.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    assert slip(partial).kind == "markers"


def test_no_fix_commits_unfinished_edits(work):
    keep_our_files(work)
    work.write({"work.txt": "unfinished"})
    work.git("add", "work.txt")
    error, before = slip(work), work.tip("HEAD")
    assert "Commit the worktree's edits first" in error.message
    assert "work.txt" in follow(work, error.next)
    assert work.tip("HEAD") == before
