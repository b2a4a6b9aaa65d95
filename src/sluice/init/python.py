"""Python projects that pytest can test, installed with uv or with pip."""

import re
import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

from sluice.init.files import Files, table
from sluice.init.recipe import Recipe
from sluice.policy import Task

_DESCRIPTIONS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|conftest)\.py")
_REQUIREMENTS = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
)
# Activated, so that tests find the project's own commands.
_TASKS = {"test": Task(". .venv/bin/activate && python -m pytest -q")}


class _Needs(NamedTuple):
    """Where a project lists what its tests need."""

    extras: list[str]
    groups: list[str]
    files: list[str]
    packages: list[str]


def project(files: Files) -> Recipe | None:
    return loose_tests(files) if files.among(*_DESCRIPTIONS) else None


def loose_tests(files: Files) -> Recipe | None:
    settings = files.toml("pyproject.toml")
    configured = table(settings, "tool", "pytest") or files.among("pytest.ini")
    if not configured and not any(map(_TEST_FILE.fullmatch, files.paths)):
        return None
    uses_uv = files.among("uv.lock", "uv.toml") or table(settings, "tool", "uv")
    if uses_uv and "project" in settings and files.can_run("uv"):
        return Recipe("pytest", _TASKS, ("uv",), _with_uv(files, settings), (".venv",))
    return Recipe("pytest", _TASKS, ("python3",), _with_pip(files, settings), (".venv",))


def _needs(files: Files, settings: dict[str, Any]) -> _Needs:
    """Those lists that are meant for tests, or else those for development."""
    extras = [*table(settings, "project", "optional-dependencies"), *_setuptools_extras(files)]
    poetry = table(settings, "tool", "poetry")
    for names in (("test", "tests", "testing"), ("dev", "develop", "development")):
        tables = [table(poetry, "group", name, "dependencies") for name in names]
        tables += [table(poetry, f"{name}-dependencies") for name in names]
        found = _Needs(
            extras=[name for name in names if name in extras],
            groups=[name for name in names if name in table(settings, "dependency-groups")],
            files=files.among(*(form.format(name) for name in names for form in _REQUIREMENTS)),
            packages=[package for listed in tables for package in listed],
        )
        if any(found):
            break
    return found


def _setuptools_extras(files: Files) -> list[str]:
    section = files.text("setup.cfg").partition("[options.extras_require]")[2].partition("\n[")[0]
    script = files.text("setup.py")
    keys = re.findall(r"""["'](\w+)["']\s*:""", script) if "extras_require" in script else []
    return keys + re.findall(r"^(\w+)\s*=", section, re.MULTILINE)


def _with_uv(files: Files, settings: dict[str, Any]) -> tuple[str, ...]:
    needs = _needs(files, settings)
    sync = ["uv", "sync", *_each("--extra", needs.extras), *_each("--group", needs.groups)]
    if table(settings, "tool", "uv", "workspace"):
        sync.append("--all-packages")
    if "build-system" in settings and (name := table(settings, "project").get("name")):
        # What its build writes into the tree, such as a version file, is cleaned between runs.
        sync += ["--reinstall-package", str(name)]
    # uv would otherwise install into whichever environment is active.
    more = ["uv", "pip", "install", "-q", "-p", ".venv", *_each("-r", needs.files), "pytest"]
    return shlex.join(sync), shlex.join(more)


def _with_pip(files: Files, settings: dict[str, Any]) -> tuple[str, ...]:
    needs = _needs(files, settings)
    lists = files.among("requirements.txt") + needs.files
    sources = shlex.join(files.among(*_DESCRIPTIONS) + needs.files or ["requirements.txt"])
    install = ".venv/bin/pip install -q"
    # `--group` came with pip 25.1.
    create = f"python3 -m venv --clear{' --upgrade-deps' * bool(needs.groups)} .venv"
    steps = [
        "# Start afresh when these change, so that a dropped dependency is really gone.",
        f"needs=$(git ls-files --stage {sources})",
        f'[ -e .venv/needs ] && [ "$needs" = "$(cat .venv/needs)" ] || {create}',
    ]
    # On their own, because a file with hashes allows nothing without one.
    steps += [f"{install} -r {shlex.quote(name)}" for name in lists]
    wanted = [*_each("--group", needs.groups), *needs.packages, "pytest"]
    if _is_package(files, settings):
        wanted += ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    elif "project" in settings:
        steps.append(f'.venv/bin/python -c "{_list_dependencies(needs.extras)}" >.venv/wanted')
        wanted += ["-r", ".venv/wanted"]
    return (*steps, f"{install} {shlex.join(wanted)}", 'echo "$needs" >.venv/needs')


def _is_package(files: Files, settings: dict[str, Any]) -> bool:
    if table(settings, "tool", "poetry").get("package-mode") is False:
        return False
    in_src = "project" in settings and any(path.startswith("src/") for path in files.paths)
    return "build-system" in settings or bool(files.among("setup.py")) or in_src


def _list_dependencies(extras: list[str]) -> str:
    """pip cannot install an application's dependencies without building it as a package."""
    optional = "".join(f", *p['optional-dependencies']['{name}']" for name in extras)
    return (
        "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; "
        f"print(*p.get('dependencies', []){optional}, sep=chr(10))"
    )


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
