"""A failure for want of a folder beside the repository is explained."""

import json

import pytest

from tests.executors.local.rig import command

pytestmark = pytest.mark.usefixtures("odd_place", "cargo")

CARGO = '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nb = {path = "../../our lib"}\n'
NPM = {"package.json": json.dumps({"dependencies": {"b": "file:../our lib"}})}
UV = '[project]\nname = "a"\nversion = "1"\ndependencies = ["b"]\n'
UV += '[tool.uv.sources]\nb = {path = "../our lib"}\n'


@pytest.fixture
def explain(rig, project, tmp_path):
    (tmp_path / "our lib").mkdir()
    (tmp_path / "docs").mkdir()

    def explain(files, shell):
        project.commit(files)
        run = rig.run(command(shell))
        assert run.states["test"] == "failed", run.text
        return run.results()[-1].output or None

    return explain


@pytest.mark.parametrize(
    ("files", "shell"),
    [
        ({"pyproject.toml": UV}, "uv sync --offline"),
        ({}, "pip install --no-index -e '../our lib'"),
        (NPM, "npm install --offline --no-audit && node -e 'require(\"b\")'"),
        ({"a/Cargo.toml": CARGO, "a/src/lib.rs": ""}, "cd a; cargo build --offline"),
        ({"Makefile": "all:\n\t@make -C '../our lib'\n"}, "make"),
    ],
    ids=["uv", "pip", "npm", "cargo", "make"],
)
def test_a_missing_sibling_is_named(explain, tmp_path, files, shell):
    assert explain(files, shell) == (
        f"this seems to need ../our lib ({tmp_path}/our lib), which is outside the repository, so "
        "checks do not have it. Add it as a submodule, or depend on it by git URL or by version."
    )


def test_a_path_back_into_the_repository_is_named(explain):
    assert explain({}, "cat ../repo/README") == (
        "this seems to need ../repo, which is a worktree of this repository. Checks run in a "
        "checkout with another name, so use a path that stays inside the repository."
    )


@pytest.mark.parametrize(
    ("files", "shell"),
    [
        (NPM, "node -e 'require(\"other\")'"),
        ({}, "cat ../nowhere"),
        ({}, "cat ../docs-old ../docs.txt"),
        ({"docs/a": "", "src/a": ""}, "cd src; cat ../docs/b"),
    ],
)
def test_other_failures_are_not_put_down_to_a_sibling(explain, files, shell):
    assert explain(files, shell) is None
