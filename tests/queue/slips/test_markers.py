import pytest

from tests.git.rig import attempt, wrap_git
from tests.queue.slips.rig import follow, slip

MARKERS = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n"


def unresolved(project, name="notes", end="\n"):
    """A branch that merged main and committed git's own markers."""
    work = project.branch("work", {name: f"ours{end}"})
    project.commit({name: f"theirs{end}"})
    assert attempt(work, "merge", "main").returncode == 1
    work.commit({})
    return work


def test_markers_are_sent_back_unless_allowed(project):
    work = unresolved(project)
    error = work.json("submit", code=2)["error"]
    assert (error["kind"], error["message"]) == (
        "markers",
        "work adds conflict markers at notes:1. Finish resolving each conflict, commit, and "
        "submit again. If it is meant, submit with --allow markers.",
    )
    assert "notes:5:>>>>>>> main" in follow(work, error["next"])
    assert slip(work, allow=["dropped-work"])
    assert work.json("submit", "--allow", "markers")["state"] == "landed"


@pytest.mark.parametrize(
    "attribute", ["conflict-marker-size=32", "conflict-marker-size=5", "-diff"]
)
def test_markers_are_found_whatever_the_attributes_style_and_line_ends(project, attribute):
    project.commit({".gitattributes": f"notes {attribute}\n"})
    project.git("config", "merge.conflictStyle", "diff3")
    assert "notes:1" in slip(unresolved(project, end="\r\n")).message


def test_one_marker_that_was_left_is_found_even_in_a_file_that_has_others(project):
    project.commit({"guide": MARKERS})
    assert "guide:6" in slip(project.branch("a", {"guide": f"{MARKERS}||||||| base\n"})).message


def test_a_name_stays_text(project):
    work = unresolved(project, name="$(touch x)*\nnext: '")
    error = slip(work)
    assert "\n" not in "".join([error.message, *error.next])
    assert "<<<<<<< HEAD" in follow(work, error.next)
    assert not (work.path / "x").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"a.rst": "Install\n=======\n\nExample\n<<<<<<<\n\n>>>>>>>>>>>> banner\n"},
        {"guide": None, "docs/guide": f"Moved\n{MARKERS}"},
        {"guide": MARKERS.replace("HEAD", "ours")},
        {".gitattributes": "fixture conflict-marker-size=32\n", "fixture": MARKERS},
        {"binary": f"\0\n{MARKERS}"},
    ],
    ids=["underlines", "moved", "reworded", "other size", "binary"],
)
def test_what_only_looks_like_a_conflict_passes(project, files):
    project.commit({"guide": MARKERS})
    assert slip(project.branch("a", files)) is None


def test_markers_that_landed_by_squash_are_not_added_again(project):
    work = project.branch("a", {"guide": MARKERS})
    project.commit({"guide": MARKERS}, "Squashed")
    work.commit({"more": ""})
    assert slip(work) is None


def test_the_usual_branch_costs_one_call_of_git(project, tmp_path, monkeypatch):
    work = project.branch("a", {"a.py": "    path = 1\n>>> 1\n=======\n"})
    wrap_git(tmp_path, monkeypatch, f'echo "$*" >>{tmp_path}/calls; exec $real "$@"')
    assert slip(work) is None
    assert (tmp_path / "calls").read_text().partition("rev-list --parents")[2].count("\n") == 2
