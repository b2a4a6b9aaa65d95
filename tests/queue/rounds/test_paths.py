"""Which tasks a change counts for, when it is not to a plain file."""

import pytest

from sluice.config import policy as policies
from sluice.git import repository
from sluice.queue.rounds.inputs import Inputs
from sluice.store import opening
from tests.policies import policy, states, submit_together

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


def inputs_of(project):
    rules = policies.parse(policy('ignore = ["docs/theme/"]', **TASKS).encode())
    repo = repository.find(project.path)
    return Inputs(repo, opening.for_reading(repo), "main", rules, "policy")


def touched_by(inputs, tip, commit):
    inputs.move_to(tip)
    return {task for task, _ in inputs.keys(tip, tip).items() - inputs.keys(commit, tip).items()}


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
        ("vendor/lib", None, LINK, set(PATHS)),
        ("vendor/lib", None, FILE, {"vendor"}),
        ("docs/theme", SUBMODULE, SUBMODULE, {"docs", "c"}),
        ("unclaimed", SUBMODULE, SUBMODULE, set(PATHS)),
    ],
)
def test_a_submodule_or_link_counts_for_all_it_may_hold(project, path, before, after, touched):
    tip, commit = commit_entry(project, path, before), commit_entry(project, path, after)
    assert touched_by(inputs_of(project), tip, commit) == touched


def test_what_a_link_leads_to_counts_for_every_task_once_the_link_is_there(project):
    inputs = inputs_of(project)

    def touched(files):
        return touched_by(inputs, project.tip(), project.commit(files))

    assert touched({"docs/é/a.md": "1", "vendor/x": ""}) == {"docs", "vendor"}
    (project.path / "vendor/docs").symlink_to("../docs/é")
    (project.path / "vendor/outside").symlink_to("/elsewhere")
    assert touched({}) == set(PATHS)
    assert touched({"docs/é/a.md": "2"}) == set(PATHS)
    assert touched({"docs/b.md": ""}) == {"docs"}
    assert touched({"docs/é/a.md": "3"}) == set(PATHS)


def test_a_branch_that_breaks_a_task_through_a_link_just_ahead_fails(project):
    app = {"run": "! grep -s bad app/shared/v", "paths": ["app/"]}
    project.policy(policy(app=app, lib={"run": "true", "paths": ["lib/"]})).commit({"lib/v": "ok"})
    link = project.branch("link", {"app/main": ""})
    (link.path / "app/shared").symlink_to("../lib")
    link.commit({})
    project.branch("bad", {"lib/v": "bad"})
    assert states(project, submit_together(project, "link", "bad")) == ["landed", "failed"]
