"""`sluice init` writes a policy that works in a clean checkout."""

import json
import re
import zipfile
from importlib import metadata

import pytest

from sluice import init, policy
from sluice.init.files import Files
from sluice.init.recipe import render
from tests.project import POLICY, Project
from tests.runners.harness import Monorepo

# A build backend small enough to need nothing installed. Like many, it writes into the tree.
BACKEND = r"""
import os, tomllib, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    open("src/made_by_build.py", "w").close()
    extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]
    needs = "".join(f"Requires-Dist: {name}; extra == 'tests'\n" for name in extras["tests"])
    with zipfile.ZipFile(f"{folder}/{(name := 'thing-1-py3-none-any.whl')}", "w") as wheel:
        wheel.writestr("thing.pth", os.path.abspath("src"))
        head = "Metadata-Version: 2.1\nName: thing\nVersion: 1\nProvides-Extra: tests\n"
        wheel.writestr("thing-1.dist-info/METADATA", head + needs)
        wheel.writestr("thing-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("thing-1.dist-info/RECORD", "")
    return name
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "thing"
version = "1"
optional-dependencies = {tests = ["pathspec"]}
"""


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """pip and uv find their packages in wheels that are packed from this environment."""
    (wheels := tmp_path / "wheels").mkdir()
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments", "pathspec"):
        found = metadata.distribution(name)
        with zipfile.ZipFile(wheels / f"{name}-{found.version}-py3-none-any.whl", "w") as wheel:
            for file in found.files:
                if file.name == "RECORD":
                    wheel.writestr(str(file), "")
                elif file.suffix != ".pyc" and ".." not in file.parts:
                    wheel.write(file.locate(), file)
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(wheels))
    for name in ("PIP_NO_INDEX", "UV_OFFLINE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # pip reads 0 here as "do not compile"


def adopt(project, files):
    """Run `init`, then the commands that it says to run."""
    project.commit(files)
    answer = project.json("init")
    for step in answer["next"]:
        assert project._run(["sh", "-c", step]).returncode == 0
    return answer


@pytest.mark.parametrize("tool", ["pip", "uv"])
@pytest.mark.usefixtures("offline")
def test_a_python_project_is_tested_as_the_checkout_has_it(project, tool):
    # uv locks for every platform, and the wheels are only those of this one.
    uv = """[tool.uv]
no-index = true
environments = ["sys_platform != 'win32' and python_version >= '3.11'"]"""
    settings = PYPROJECT + (uv if tool == "uv" else "")
    test = "import made_by_build, pathspec, thing\ndef test_it(): assert thing.WORKS"
    files = {"pyproject.toml": settings, "backend.py": BACKEND, "tests/test_it.py": test}
    answer = adopt(project, files | {"src/thing.py": "WORKS = True"})
    assert ("uv sync" in answer["policy"]) == (tool == "uv")
    project.branch("good").sluice("submit")
    if tool == "uv":  # which, unlike pip, would not build it again unasked
        project.branch("again").sluice("submit")
    dropped = {"pyproject.toml": settings.replace('"pathspec"', "")}
    failure = project.branch("bad", dropped).json("check", code=1)["failure"]
    assert "No module named 'pathspec'" in failure["tail"]


PACKAGE = {"name": "thing", "scripts": {"build": "cp value built", "test": "grep -q good built"}}


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": "\ufeff" + json.dumps(PACKAGE)},
        {"Makefile": "X := test\r\nall check: value\n\tgrep -q good value\n"},
    ],
    ids=["npm", "make"],
)
def test_the_policy_lands_a_pass_and_blames_a_break(project, files):
    adopt(project, files | {"value": "good", ".gitignore": ".config\n"})
    project.branch("good").sluice("submit")
    failure = project.branch("bad", {"value": "bad"}).json("submit", code=1)["failure"]
    assert failure["task"] == "test"


def policy_for(project, files):
    project.commit(files)
    return policy.parse(render(init.detect(Files.tracked(str(project.path))), "main").encode())


@pytest.mark.parametrize("tool", ["moon2", "turbo", "nx"])
def test_a_task_runner_comes_before_all_else(tool, tmp_path):
    repo = Monorepo.of(tool, tmp_path / "repo")
    found = policy_for(repo, {"Cargo.toml": ""})
    assert (found.runner, found.tasks) == (repo.runner, {})
    assert (found.setup or "").startswith("npm install") == (tool != "moon2")


TESTS = {"tests/test_a.py": ""}
SCRIPT = {"package.json": '{"scripts": {"test": "jest"}}'}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (TESTS | {"requirements.txt": "", "requirements-dev.txt": ""}, "-r requirements-dev.txt"),
        (TESTS | {"setup.py": "setup(extras_require={'testing': [], 'dev': []})"}, "'.[testing]'"),
        (TESTS | {"setup.py": "", "setup.cfg": "[options.extras_require]\ntest = a"}, "'.[test]'"),
        (
            TESTS | {"pyproject.toml": "[dependency-groups]\ndev = []\ntest = []"},
            "--group test pytest",
        ),
        (TESTS | {"pyproject.toml": "[tool.poetry.group.dev.dependencies]\nrespx = '*'"}, "respx"),
        (TESTS | {"pyproject.toml": "[project]\nname = 'app'"}, "-r .venv/wanted"),
        (SCRIPT | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        (SCRIPT | {"yarn.lock": ""}, "yarn install --frozen-lockfile"),
        (SCRIPT | {"yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable"),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo test --workspace --locked"),
        (TESTS | {"go.mod": ""}, "go test ./..."),
    ],
)
def test_what_is_found(project, files, expected):
    found = policy_for(project, files)
    assert expected in f"{found.setup}\n{found.tasks['test'].run}"


def test_each_language_gets_its_own_task(project):
    found = policy_for(project, TESTS | SCRIPT | {"setup.py": "", "Cargo.toml": ""})
    assert set(found.tasks) == {"pytest-test", "npm-test", "cargo-test"}
    assert found.keep == (".venv", "node_modules", "/target")


def test_a_new_repository_on_another_branch_from_a_subfolder(tmp_path):
    (tmp_path / "new/sub").mkdir(parents=True)
    project = Project(tmp_path / "new")
    project.git("init", "-qb", "trunk/é")
    project.write({"Makefile": "test:\n"})
    said = Project(project.path / "sub").sluice("init").stdout
    assert re.search(r"Commit it to trunk/é.*\nnext: git add \.\./\.config/sluice\.toml", said)
    assert list(policy.parse((project.path / POLICY).read_bytes()).branches) == ["trunk/é"]


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({POLICY: "mine", "Makefile": "test:\n"}, "policy-exists"),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, "no-checks"),
        ({"package.json": "{"}, "bad-project"),
        ({"pyproject.toml": "[["}, "bad-project"),
    ],
)
def test_a_refusal_changes_nothing(project, files, kind):
    project.commit(files)
    assert project.json("init", code=2)["error"]["kind"] == kind
    assert project.git("status", "--porcelain", "--ignored") == ""
