"""Fills .venv with uv, Poetry or pip: dependencies in `install`, the project itself in `setup`."""

import re
import shlex
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from sluice.init.files import Files, can_run, strings, table
from sluice.init.python import interpreter, requirements
from sluice.init.python.requirements import Needs
from sluice.init.recipe import InstallSteps, needs_whole_tree_if
from sluice.model.graphs import closure

Way = Callable[[Needs], InstallSteps]
ACTIVATE = ". .venv/bin/activate"
TOOLS = ".venv/tools"
_PIP = ".venv/bin/pip install -q"
_POETRY_LISTS = {"dependencies", "group", "dev-dependencies"}
_FROM_A_FOLDER = "grep -qs dir_info .venv/lib/*/site-packages/*/direct_url.json"
# pip reads a project's dependencies only by building it, which takes its source.
_LIST_DEPENDENCIES = """\
.venv/bin/python - <<'END'
try: import tomllib
except ImportError: from pip._vendor import tomli as tomllib
toml = tomllib.load(open("pyproject.toml", "rb"))
needs = toml["project"].get("dependencies", [])"""
# pylint and mypy's plugins import the project's packages.
_SHOW_THE_PROJECT = (
    "# The linters see the project's packages, and the tests do not see theirs.",
    f"for lib in {TOOLS}/lib/*/site-packages; do",
    f"""  echo "import site, sys; site.addsitedir(sys.prefix + '/../${{lib#{TOOLS}/}}')" \\""",
    '    >"$lib/project.pth"',
    "done",
)


def ways(files: Files) -> list[Way]:
    """The usual way, and perhaps a second to fall back on."""
    settings = files.toml("pyproject.toml")
    python = interpreter.command(files)
    prefers_uv = files.among("uv.toml") or table(settings, "tool", "uv")
    poetry = table(settings, "tool", "poetry")
    uses_poetry = files.among("poetry.lock") or poetry.keys() & _POETRY_LISTS
    has_uv = can_run(files.root, "uv")
    if (settings and files.among("uv.lock")) or (
        prefers_uv and has_uv and "project" in settings and not uses_poetry
    ):
        # uv picks a Python by itself, but cannot always download it, or see one that pyenv hides.
        pythons = [None, python] if has_uv else [python]
        return [partial(_with_uv, files, settings, python=each) for each in pythons]
    if settings and uses_poetry:
        return [partial(_with_poetry, files, python=python)]
    return [partial(_with_pip, files, settings, python=python)]


def _with_uv(
    files: Files, settings: dict[str, Any], needs: Needs, python: str | None
) -> InstallSteps:
    uv, programs, install = "uv", ("uv",), []
    is_locked, has_uv = bool(files.among("uv.lock")), can_run(files.root, "uv")
    options = [*_each("--extra", needs.extras), *_each("--group", needs.groups)]
    if table(settings, "tool", "uv", "workspace"):
        options.append("--all-packages")
    if python:
        install.append(f"{python} -m venv .venv")
        options += ["--python", ".venv"]
    if python and not has_uv:
        uv, programs = ".venv/uv/bin/uv", (_program(python),)
        install += _environment(".venv/uv", ["uv"])
    more, paths = _unlocked(files, needs)
    if more:
        options.append("--inexact")
    first = ["--frozen"] * is_locked + ["--no-install-local", "--compile-bytecode"]
    install.append(shlex.join([uv, "sync", *first, *options]))
    if more:
        install.append(shlex.join([uv, "pip", "install", "--python", ".venv", *more]))
    if needs.apart:
        install.append(f"{uv} venv -q --python .venv {TOOLS}")
        install.append(shlex.join([uv, "pip", "install", "--python", TOOLS, *needs.apart]))
        install += _SHOW_THE_PROJECT
    setup = shlex.join([uv, "sync", *["--locked"] * is_locked, *options])
    return InstallSteps(programs, tuple(install), (setup,), paths)


def _with_poetry(files: Files, needs: Needs, python: str) -> InstallSteps:
    # Poetry installs into the active environment, whatever the user's settings say.
    poetry, install = "poetry", [f"{python} -m venv .venv", ACTIVATE]
    programs: tuple[str, ...] = (_program(python), "poetry")
    if not can_run(files.root, "poetry"):
        poetry, programs = ".venv/poetry/bin/poetry", programs[:1]
        install += _environment(".venv/poetry", ["poetry"])
    options = [*_each("--extras", needs.extras), *_each("--with", needs.groups)]
    command = shlex.join([poetry, "install", "--no-interaction", *options])
    install.append(f"{command} --no-root --no-directory --compile")
    more, paths = _unlocked(files, needs)
    if more:
        install.append(f"{_PIP} {shlex.join(more)}")
    return InstallSteps(programs, (*install, *_tools(needs)), (ACTIVATE, command), paths)


def _environment(folder: str, packages: list[str]) -> list[str]:
    """One of their own, so that tests cannot import these packages or what they bring."""
    pip = f"{folder}/bin/pip install -q {shlex.join(packages)}"
    return [f".venv/bin/python -m venv {folder}", pip]


def _tools(needs: Needs) -> list[str]:
    return [*_environment(TOOLS, needs.apart), *_SHOW_THE_PROJECT] if needs.apart else []


def _unlocked(files: Files, needs: Needs) -> tuple[list[str], tuple[str, ...]]:
    """pip's arguments for what the lockfile leaves out, and the files that they read."""
    # Beside a lockfile that covers the same ground, a requirements file is only its export.
    is_covered = needs.groups or needs.extras
    lists = [] if is_covered else [name for name in needs.files if name != "requirements.txt"]
    return [*_each("-r", lists), *needs.packages], (*requirements.included(files, lists),)


def _with_pip(files: Files, settings: dict[str, Any], needs: Needs, python: str) -> InstallSteps:
    install = [f"{python} -m venv .venv"]
    setup: list[str] = []
    for name in needs.files:
        # Each on its own, because a file with hashes allows nothing without one.
        lines = requirements.lines_of(files, name)
        reads_source = any(re.match(r"(-e|--editable)?[\s=]*(\.|file:)", line) for line in lines)
        (setup if reads_source else install).append(f"{_PIP} -r {shlex.quote(name)}")
    wanted = [*_each("--group", needs.groups), *needs.packages]
    if needs.groups:
        install.append(f"{_PIP} 'pip>=25.1'  # for --group")
    project = table(settings, "project")
    dynamic = {"dependencies", "optional-dependencies"} & {*strings(project.get("dynamic"))}
    is_package = _is_package(files, settings)
    is_listed = bool(project) and not dynamic
    builds_early = is_listed and is_package and "build-system" in settings
    if is_listed:
        install += _list_dependencies(settings, needs.extras, builds_early)
        wanted = ["-r", ".venv/needs.txt", *wanted]
    if wanted:
        install.append(f"{_PIP} {shlex.join(wanted)}")
    if is_package:
        itself = shlex.join(["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."])
        if builds_early:
            # Apart from the rest, so that tests cannot import what only the build asks for.
            install.append(f"{_PIP} --target .venv/build -r .venv/build.txt editables")
            setup.append(f'PYTHONPATH="$PWD/.venv/build" {_PIP} --no-build-isolation {itself} ||')
        setup.append(f"{'  ' * builds_early}{_PIP} {itself}")
    install += _tools(needs)
    if needs.files or is_listed:
        install += needs_whole_tree_if(_FROM_A_FOLDER)
    paths = requirements.included(files, needs.files)
    return InstallSteps((_program(python),), tuple(install), tuple(setup), tuple(paths))


def _list_dependencies(settings: dict[str, Any], extras: list[str], build: bool) -> list[str]:
    optional = table(settings, "project", "optional-dependencies")

    def inner(extra: str) -> list[str]:
        return requirements.own_extras(settings, strings(optional.get(extra)))

    lines = _LIST_DEPENDENCIES.split("\n")
    every = sorted(closure(extras, inner))
    if every:
        lines.append(f"for extra in {every!a}:")
        lines.append('    needs += toml["project"].get("optional-dependencies", {}).get(extra, [])')
    if any(map(inner, every)):
        # pip would take the project itself from the index.
        lines.append('needs = [n for n in needs if n.split("[")[0] != toml["project"]["name"]]')
    lines.append('print(*needs, sep="\\n", file=open(".venv/needs.txt", "w"))')
    if build:
        listed = 'toml["build-system"]["requires"]'
        lines.append(f'print(*{listed}, sep="\\n", file=open(".venv/build.txt", "w"))')
    return [*lines, "END"]


def _is_package(files: Files, settings: dict[str, Any]) -> bool:
    if table(settings, "tool", "poetry").get("package-mode") is False:
        return False
    in_src = "project" in settings and files.matching(r"src/.*")
    return bool("build-system" in settings or files.among("setup.py") or in_src)


def _program(python: str) -> str:
    return python.split()[-1]


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
