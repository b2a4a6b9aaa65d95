"""What `init` makes of a project's files."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from sluice.config import policy
from sluice.git import repository
from sluice.init import detection
from tests.project import POLICY
from tests.runners.harness import Monorepo


def policy_for(project, files):
    project.commit(files)
    return policy.parse(detection.propose(repository.find(str(project.path))).text.encode())


def commands(found):
    runs = (task.run for task in found.tasks.values())
    return "\n".join([found.install or "", found.setup or "", *runs, ""])


def package(scripts, **more):
    return {"package.json": json.dumps({"scripts": scripts, **more})}


@pytest.mark.parametrize("tool", ["moon2", "turbo", "nx"])
def test_a_task_runner_comes_before_all_else(tool, tmp_path):
    repo = Monorepo.of(tool, tmp_path / "repo")
    found = policy_for(repo, {"Cargo.toml": ""})
    assert (found.runner, found.tasks) == (repo.runner, {})
    assert (found.install or "").startswith("npm ") == (tool != "moon2")


TESTS = {"tests/test_a.py": "def test_a(): pass"}
PIP = TESTS | {"requirements.txt": ""}
SCRIPT = package({"test": "jest"})
EXTRAS = "[project]\nname = 'a'\noptional-dependencies = {test = [], cli = [], docs = []}"
HOOK = "- repo: https://example.com/ruff-pre-commit\n  rev: v0.5.1\n  hooks: [{id: ruff-format}]"
SAMPLE = PIP | {"demo/manage.py": "django", "demo/tests.py": ""}
TOX_DJANGO = "[testenv]\ndeps = rest\ncommands = coverage run -m django test {posargs:tests}"
TOX_SETTINGS = {"tox.ini": f"{TOX_DJANGO}\nsetenv = DJANGO_SETTINGS_MODULE = a.b"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PIP | {"requirements-dev.txt": ""}, "-r requirements-dev.txt"),
        (PIP | {"requirements/ci.txt": "pytest==8"}, "-r requirements/ci.txt"),
        (PIP | {"tox.ini": "[testenv]\ndeps =\n mock\n py27: six\n -rx"}, "-q mock pytest\n"),
        (PIP | {"examples/test_b.py": ""}, "pytest -q tests\n"),
        (
            PIP | {"ruff.toml": "", ".pre-commit-config.yaml": HOOK},
            "tools/bin/pip install -q ruff==0.5.1",
        ),
        (PIP | {".pre-commit-config.yaml": HOOK}, "ruff format --check"),
        (
            PIP | {"mypy.ini": "[mypy]", "shop/__init__.py": ""},
            "mypy shop --python-executable .venv/",
        ),
        (PIP | {"setup.cfg": "\ufeff[mypy]\r\nfiles = shop\r\n"}, "-m mypy --python"),
        (TESTS | {"setup.py": "setup(extras_require={'testing': [], 'dev': []})"}, "'.[testing]'"),
        (TESTS | {"setup.py": "", "setup.cfg": "[options.extras_require]\ntest = a"}, "'.[test]'"),
        (TESTS | {"pyproject.toml": "[dependency-groups]\ndev = []\ntest = []"}, "--group test"),
        (TESTS | {"pyproject.toml": EXTRAS, "Makefile": "x: ; a --all-extras"}, "['cli', 'test']"),
        ({"setup.py": "", "tests/a/test_a.py": "", "tests/b/test_b.py": ""}, "pytest"),
        ({"setup.py": "", "a/__init__.py": "", "a/test_a.py": ""}, "discover -s a -t ."),
        (PIP | {"tests/settings.py": "INSTALLED_APPS = []"}, "--settings=tests.settings"),
        (SAMPLE | {"tests/settings.py": "INSTALLED_APPS = []"}, "--settings=tests.settings"),
        (SAMPLE | {"tox.ini": f"{TOX_DJANGO} --settings=a.b"}, "--noinput tests --settings=a.b\n"),
        (SAMPLE | TOX_SETTINGS, "--noinput tests --settings=a.b\n"),
        (SAMPLE | TOX_SETTINGS | {"requirements/test.txt": ""}, "install -q rest\n"),
        (PIP | {"tox.ini": "[testenv]\ndeps =\n poetry>=1\n tox-uv\n mock"}, "-q mock pytest\n"),
        (TESTS | {"manage.py": "django", "requirements.txt": "pytest-django"}, "-m pytest"),
        (SCRIPT | {"yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable\n"),
        (package({}) | {"bun.lock": "", "a.test.ts": ""}, "bun test"),
        (
            package({"test": "a"}, devDependencies={"typescript": "5"}) | {"tsconfig.json": ""},
            "tsc",
        ),
        (TESTS | {"go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": "", "clippy.toml": ""}, "cargo clippy --workspace -- -D warnings"),
        ({"pom.xml": "", "mvnw": ""}, "sh mvnw --batch-mode verify"),
        ({"settings.gradle.kts": ""}, "gradle --no-daemon check"),
    ],
)
def test_what_is_found(project, files, expected):
    assert expected in commands(policy_for(project, files))


@pytest.mark.parametrize(
    "scripts",
    [
        {"lint": "eslint --fix ."},
        {"lint": "npm run tidy", "tidy": "prettier -w ."},
        {"lint": "eslint .", "pretest": "npm run lint"},
    ],
)
def test_a_lint_script_that_rewrites_or_runs_anyway_is_no_task(project, scripts):
    assert list(policy_for(project, package({"test": "jest"} | scripts)).tasks) == ["test"]


@pytest.mark.parametrize(
    ("name", "text", "tasks"),
    [
        (".pre-commit-config.yaml", "hooks:\n- id: black\n- id: flake8\n", ["black", "flake8"]),
        (".pre-commit-config.yaml", "- id: ruff-check\n", ["ruff"]),
        (".pre-commit-config.yaml", HOOK, ["ruff-format"]),
        (".pre-commit-config.yaml", "- id: blacken-docs\n  more:\n  - black==25\n  - black\n", []),
        ("tox.ini", "[testenv:style]\ndeps = black\ncommands = black --check .", ["black"]),
        (".github/workflows/ci.yml", "- uses: psf/black@stable\n- run: mypy .", ["black", "mypy"]),
        ("Makefile", "lint:\n\tisort --profile black .", ["isort"]),
    ],
)
def test_a_linter_that_is_run_needs_no_settings(project, name, text, tasks):
    assert list(policy_for(project, PIP | {name: text}).tasks) == [*tasks, "test"]


def test_nothing_is_installed_for_a_task_that_is_left_out(project):
    project.commit(PIP | {"mypy.ini": "", "ruff.toml": "", "requirements-types.txt": "mypy"})
    draft = detection.propose(repository.find(str(project.path)))
    for task, sign in (("mypy", "requirements-types.txt"), ("ruff", ".venv/tools")):
        assert sign in policy.parse(draft.text.encode()).install
        draft = draft.with_checks({task: draft.checks[task].without("it fails")})
        assert sign not in policy.parse(draft.text.encode()).install


def test_each_language_gets_its_own_task(project):
    found = policy_for(project, TESTS | SCRIPT | {"setup.py": "", "Cargo.toml": ""})
    assert set(found.tasks) == {"pytest-test", "npm-test", "cargo-test"}
    assert found.keep == ("/target",)


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """A folder that is the whole of PATH."""
    (folder := tmp_path / "bin").mkdir()
    for program in ("git", "npx"):
        os.symlink(shutil.which(program), folder / program)
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (TESTS | {"pyproject.toml": "[project]", "uv.lock": "version = 1"}, "uv/bin/uv sync"),
        (TESTS | {"pyproject.toml": "[project]", "poetry.lock": ""}, "bin/poetry install"),
        (SCRIPT | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "--package pnpm@8 -- pnpm install"),
        (package({"test": "a"}, packageManager="yarn@4.1.0+sha1.0"), "cli-dist@4.1 -- yarn run"),
    ],
)
@pytest.mark.usefixtures("bare_path")
def test_a_missing_package_manager_is_fetched(project, files, expected):
    assert expected in commands(policy_for(project, files))


@pytest.mark.usefixtures("bare_path")
def test_a_missing_program_is_named(project):
    project.commit({"build.gradle": ""})
    answer = project.json("init")
    assert (answer["missing"], answer["trial"]["state"]) == (["gradle"], "failed")


@pytest.mark.parametrize(
    ("files", "python"),
    [
        ({"pyproject.toml": "project.requires-python = '>=3.9'"}, "python3"),
        ({"pyproject.toml": "project.requires-python = '>=3.12'"}, "python3.13"),
        ({"setup.py": "setup(python_requires='>=3.8, <3.11')"}, "python3.9"),
        ({".python-version": "3.9.18\n"}, "python3.9"),
        ({".python-version": "3.10\n"}, "python3"),
    ],
)
def test_the_python_is_one_that_the_project_supports(project, bare_path, files, python):
    for name, version in (("python3", "3.11"), ("python3.9", "3.9"), ("python3.13", "3.13")):
        (bare_path / name).write_text(f"#!/bin/sh\necho Python {version}.1")
        (bare_path / name).chmod(0o755)
    assert f"\n{python} -m venv .venv\n" in commands(policy_for(project, PIP | files))


def test_dependencies_are_listed_on_a_python_without_tomllib(project):
    extras = "{test = ['b', 'a[cli]'], cli = ['c'], docs = ['d']}"
    settings = f"[project]\nname = 'a'\ndependencies = ['e']\noptional-dependencies = {extras}"
    install = policy_for(project, TESTS | {"pyproject.toml": settings}).install
    script = install.partition("<<'END'\n")[2].partition("\nEND")[0]
    project.write({"tomllib.py": "raise ImportError", ".venv/needs.txt": ""})
    subprocess.run([sys.executable, "-c", script], cwd=project.path, check=True)
    assert (project.path / ".venv/needs.txt").read_text().split() == ["e", "c", "b"]


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({POLICY: "mine", "Makefile": "test:\n"}, "policy-exists"),
        (package({"test": "echo Error: no test specified"}), "no-checks"),
        ({"package.json": "{"}, "bad-project"),
        ({"pyproject.toml": "[["}, "bad-project"),
        (PIP | {"tox.ini": "no section"}, "bad-project"),
    ],
)
def test_a_refusal_changes_nothing(project, files, kind):
    project.commit(files)
    assert project.json("init", code=2)["error"]["kind"] == kind
    assert project.git("status", "--porcelain", "--ignored") == ""
