"""Patterns match as they do in git."""

import os
import random

import pytest

from sluice.model.patterns import Ignore, Matcher

pytestmark = pytest.mark.quick

NAMES = ["a", "b", "ab", "aba", "a.py", ".py", "é", "1", "a ", "*", "]", "-", "[a", "!a", "#a"]
GLOBS = r"""
* * ** ** ** ** ** ** *** ? ?? a* *a a*a *b* *.py *a**y a?a \* \a \!a \#a
[ab] [!a] [^a]* [a-c]b [c-a] []] [a-] [\]] [!]]* [a/b] [[:digit:]] [[:no:]a] [] [!]
"""
SEGMENTS = [*NAMES, *GLOBS.split(), "a\\ ", "a  ", ""]


def random_pattern(rng):
    body = "/".join(rng.choices(SEGMENTS, k=rng.choice([1, 1, 1, 2, 2, 3, 4])))
    return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + body + rng.choice(["", "", "/"])


def test_random_lists_match_what_git_ignores(project):
    rng = random.Random(1)
    paths = {"/".join(rng.choices(NAMES[: rng.choice([3, 99])], k=n % 4 + 1)) for n in range(120)}
    folders = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}
    lists = {str(n): [random_pattern(rng) for _ in range(n % 7 + 1)] for n in range(400)}
    # One call of git answers for all lists: each is the .gitignore of a folder of its own.
    project.write({f"{name}/.gitignore": "\n".join(lines) for name, lines in lists.items()})
    for name in lists:
        for folder in sorted(folders):
            os.mkdir(project.path / name / folder)
    asked = "".join(f"{name}/{path}\0" for name in lists for path in paths | folders)
    said = project._run(["git", "check-ignore", "--no-index", "--stdin", "-z"], asked).stdout
    ignored = set(said.split("\0"))
    assert 0.1 < len(ignored) / asked.count("\0") < 0.9

    matcher = Matcher(lists)
    for path in sorted(paths | folders):
        expected = {name for name in lists if f"{name}/{path}" in ignored}
        wrong = expected ^ matcher.matching(path, is_folder=path in folders)
        assert not [lists[name] for name in wrong], path
        if folder := os.path.dirname(path):
            assert expected <= matcher.matching_inside(folder)


def test_only_patterns_that_can_reach_into_a_folder_match_inside_it():
    lists = {"above": ["v/"], "within": ["v/lib/src/"], "anywhere": ["*.c"], "beside": ["v/x/*.c"]}
    found = Matcher(lists | {"negated": ["!*.c"]}).matching_inside("v/lib")
    assert found == {"above", "within", "anywhere"}


def test_many_stars_or_folders_do_not_hang_or_overflow():
    matcher = Matcher({"stars": ["*a" * 30 + "*b*"], "depth": ["**/a/" * 30 + "b"]})
    assert matcher.matching("a/" * 2000 + "a" * 250) == set()


@pytest.mark.parametrize(
    ("path", "is_folder", "ignored"),
    [
        ("docs/guide.md", False, True),
        ("docs/api/spec.yml", False, False),
        ("docs/theme", True, True),
        ("docs/api", True, False),
    ],
)
def test_a_negation_in_ignore_holds_inside_an_ignored_folder(path, is_folder, ignored):
    assert Ignore(("docs/", "!docs/api/*.yml")).matches(path, is_folder) == ignored
