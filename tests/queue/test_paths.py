"""Which tasks a change counts for, when it is not to a plain file."""

import pytest

from sluice import policy as policies
from sluice.git import repository
from sluice.rounds.inputs import Inputs
from sluice.store import opening
from tests.policies import policy

PATHS = {
    "vendor": ["/vendor/"],
    "lib": ["vendor/lib/"],
    "lib-src": ["vendor/lib/src/"],
    "c": ["*.c"],
    "docs": ["docs/**/*.md"],
}
TASKS = {name: {"run": "true", "paths": paths} for name, paths in PATHS.items()}
IN_LIB = {"vendor", "lib", "lib-src", "c"}
FILE, LINK, SUBMODULE = "100644", "120000", "160000"


def commit_entry(project, path, mode):
    if mode:
        new = project.tip() if mode == SUBMODULE else project.git("hash-object", "-w", "README")
        project.git("update-index", "--add", "--cacheinfo", mode, new, path)
    else:
        project.git("update-index", "--force-remove", path)
    project.git("commit", "-q", "--allow-empty", "-m", "Change")
    return project.tip()


@pytest.mark.parametrize(
    ("path", "before", "after", "touched"),
    [
        ("vendor/lib", SUBMODULE, SUBMODULE, IN_LIB),
        ("vendor/lib", SUBMODULE, None, IN_LIB),
        ("vendor/lib", FILE, SUBMODULE, IN_LIB),
        ("vendor/lib", None, LINK, IN_LIB),
        ("vendor/lib", None, FILE, {"vendor"}),
        ("docs/theme", SUBMODULE, SUBMODULE, {"docs", "c"}),
        ("unclaimed", SUBMODULE, SUBMODULE, set(PATHS)),
    ],
)
def test_a_submodule_or_link_counts_for_what_it_may_hold(project, path, before, after, touched):
    tip, commit = commit_entry(project, path, before), commit_entry(project, path, after)
    rules = policies.parse(policy('ignore = ["docs/theme/"]', **TASKS).encode())
    repo = repository.find(project.path)
    inputs = Inputs(repo, opening.for_reading(repo), "main", rules, "policy")
    inputs.move_to(tip)
    changed = inputs.keys(commit, tip).items() - inputs.keys(tip, tip).items()
    assert {task for task, _ in changed} == touched
