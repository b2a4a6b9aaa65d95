import pytest

from sluice.git.name_clashes import clashing, explain
from tests.git.rig import aside, repo, wrap_git
from tests.project import Project


def clashes(project, old, new):
    """`old` and `new` list every path of a tree."""
    commits = (aside(project, dict.fromkeys(paths, "")) for paths in (old, new))
    return clashing(repo(project), *(project.tip(f"{commit}^{{tree}}") for commit in commits))


@pytest.mark.parametrize(
    ("old", "added", "expected"),
    [
        ("src/a.py", "src/A.py", None),
        ("caf\u00e9", "cafe\u0301", None),
        ("\u00c9", "e\u0301", None),
        ("ab", "a\u200cb", None),
        ("notes", "notes. ", None),
        ("Docs/a/b", "docs/a/B", None),
        ("docs", "Docs/a", {"docs", "Docs"}),
        ("Docs/a", "docs/b", set()),
        ("a\udcff", "a\udcfe", set()),
    ],
)
def test_a_new_path_clashes_with_an_old_or_a_new_one(project, old, added, expected):
    expected = {old, added} if expected is None else expected
    assert set(clashes(project, [old], [old, added])) == expected
    assert set(clashes(project, [], [old, added])) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["d/a", "d/A"], ["d/a", "d/A", "d/b"]),
        (["d/a", "d/A"], ["e/a", "e/A"]),
        (["ab", "AB"], ["ab", "Ab"]),
        (["notes", "d/a"], ["NOTES", "D/a"]),
        (["docs"], ["Docs/a"]),
    ],
)
def test_an_old_clash_or_a_change_of_case_fails_nobody(project, old, new):
    assert clashes(project, old, new) == ()


def test_a_third_name_joins_an_old_clash(project):
    assert clashes(project, ["ab", "AB"], ["ab", "AB", "Ab"]) == ("AB", "Ab", "ab")


def test_it_is_one_call_that_reads_only_changed_folders(tmp_path, monkeypatch):
    project = Project.create(tmp_path / "sha256", "--object-format=sha256")
    old = project.commit({"same/a": "1", "d/a": ""})
    trees = [project.tip(f"{c}^{{tree}}") for c in (old, aside(project, {"d/A": ""}))]
    same = project.tip("main:same")
    (project.path / ".git/objects" / same[:2] / same[2:]).unlink()
    wrap_git(tmp_path, monkeypatch, f'echo >>{tmp_path}/calls; exec $real "$@"')
    assert clashing(repo(project), *trees) == ("d/A", "d/a")
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_clash_is_a_conflict(project):
    project.git("branch", "work", aside(project, {"readme": ""}))
    assert project.json("submit", "work", code=2)["conflict"]["paths"] == ["README", "readme"]
    assert project.sluice("status", 1).stdout.splitlines()[1:] == [
        '"README" and "readme" are the same name on macOS or Windows.',
        "Rename this branch's with `git mv`, commit, and try again.",
        "next: sluice submit work --to main",
    ]


def test_the_explanation_shows_what_the_eye_would_miss():
    assert explain(["a", "a ", "b", "\u00e9", "e\u0301"]) == [
        '"a" and "a " are the same name on macOS or Windows.',
        "\"\u00e9\" and 'e\\u0301' are the same name on macOS or Windows.",
    ]
