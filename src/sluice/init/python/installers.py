"""Fills .venv with uv, Poetry or pip: dependencies in `install`, the project itself in `setup`."""

import re
import shlex
from collections.abc import Callable, Iterable
from functools import partial

from sluice.init.files import Files, can_run, strings
from sluice.init.python import interpreter, requirements
from sluice.init.python.requirements import InstallPlan
from sluice.init.recipe import InstallSteps, needs_whole_tree_if
from sluice.model.graphs import closure

Installer = Callable[[InstallPlan], InstallSteps]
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
_SHARE_PACKAGES = (
    "# The linters see the project's packages, and the tests do not see theirs.",
    f"for lib in {TOOLS}/lib/*/site-packages; do",
    f"""  echo "import site, sys; site.addsitedir(sys.prefix + '/../${{lib#{TOOLS}/}}')" \\""",
    '    >"$lib/project.pth"',
    "done",
)


def candidates(files: Files) -> list[Installer]:
    """The usual installer, and perhaps a second to fall back on."""
    settings = files.pyproject()
    python = interpreter.command(files)
    prefers_uv = files.existing("uv.toml") or files.pyproject("tool", "uv")
    poetry = files.pyproject("tool", "poetry")
    uses_poetry = files.existing("poetry.lock") or poetry.keys() & _POETRY_LISTS
    has_uv = can_run(files.root, "uv")
    if (settings and files.existing("uv.lock")) or (
        prefers_uv and has_uv and "project" in settings and not uses_poetry
    ):
        # uv picks a Python by itself, but cannot always download it, or see one that pyenv hides.
        pythons = [None, python] if has_uv else [python]
        return [partial(_with_uv, files, python=each) for each in pythons]
    if settings and uses_poetry:
        return [partial(_with_poetry, files, python=python)]
    return [partial(_with_pip, files, python=python)]


def _with_uv(files: Files, plan: InstallPlan, python: str | None) -> InstallSteps:
    uv, programs, install = "uv", ("uv",), []
    is_locked, has_uv = bool(files.existing("uv.lock")), can_run(files.root, "uv")
    options = [*_each("--extra", plan.extras), *_each("--group", plan.groups)]
    if files.pyproject("tool", "uv", "workspace"):
        options.append("--all-packages")
    if python:
        install.append(f"{python} -m venv .venv")
        options += ["--python", ".venv"]
    if python and not has_uv:
        uv, programs = ".venv/uv/bin/uv", (_program(python),)
        install += _separate_venv(".venv/uv", ["uv"])
    more, paths = _unlocked(files, plan)
    if more:
        options.append("--inexact")
    first = ["--frozen"] * is_locked + ["--no-install-local", "--compile-bytecode"]
    install.append(shlex.join([uv, "sync", *first, *options]))
    if more:
        install.append(shlex.join([uv, "pip", "install", "--python", ".venv", *more]))
    if plan.linters:
        install.append(f"{uv} venv -q --python .venv {TOOLS}")
        install.append(shlex.join([uv, "pip", "install", "--python", TOOLS, *plan.linters]))
        install += _SHARE_PACKAGES
    setup = shlex.join([uv, "sync", *["--locked"] * is_locked, *options])
    return InstallSteps(programs, tuple(install), (setup,), paths)


def _with_poetry(files: Files, plan: InstallPlan, python: str) -> InstallSteps:
    # Poetry installs into the active environment, whatever the user's settings say.
    poetry, install = "poetry", [f"{python} -m venv .venv", ACTIVATE]
    programs: tuple[str, ...] = (_program(python), "poetry")
    if not can_run(files.root, "poetry"):
        poetry, programs = ".venv/poetry/bin/poetry", programs[:1]
        install += _separate_venv(".venv/poetry", ["poetry"])
    options = [*_each("--extras", plan.extras), *_each("--with", plan.groups)]
    command = shlex.join([poetry, "install", "--no-interaction", *options])
    install.append(f"{command} --no-root --no-directory --compile")
    more, paths = _unlocked(files, plan)
    if more:
        install.append(f"{_PIP} {shlex.join(more)}")
    return InstallSteps(programs, (*install, *_linters_venv(plan)), (ACTIVATE, command), paths)


def _separate_venv(folder: str, packages: list[str]) -> list[str]:
    """Keeps tests from importing these packages or their dependencies."""
    pip = f"{folder}/bin/pip install -q {shlex.join(packages)}"
    return [f".venv/bin/python -m venv {folder}", pip]


def _linters_venv(plan: InstallPlan) -> list[str]:
    return [*_separate_venv(TOOLS, plan.linters), *_SHARE_PACKAGES] if plan.linters else []


def _unlocked(files: Files, plan: InstallPlan) -> tuple[list[str], tuple[str, ...]]:
    """pip's arguments for what the lockfile leaves out, and the files that they read."""
    # If the lockfile has groups or extras for tests, a requirements file is just an export of it.
    is_covered = plan.groups or plan.extras
    lists = [] if is_covered else [name for name in plan.files if name != "requirements.txt"]
    return [*_each("-r", lists), *plan.packages], (*requirements.included(files, lists),)


def _with_pip(files: Files, plan: InstallPlan, python: str) -> InstallSteps:
    install = [f"{python} -m venv .venv"]
    setup: list[str] = []
    for name in plan.files:
        # One call for each file: if any requirement has a hash, pip wants one for all.
        lines = requirements.lines_of(files, name)
        reads_source = any(re.match(r"(-e|--editable)?[\s=]*(\.|file:)", line) for line in lines)
        (setup if reads_source else install).append(f"{_PIP} -r {shlex.quote(name)}")
    wanted = [*_each("--group", plan.groups), *plan.packages]
    if plan.groups:
        install.append(f"{_PIP} 'pip>=25.1'  # for --group")
    project = files.pyproject("project")
    dynamic = {"dependencies", "optional-dependencies"} & {*strings(project.get("dynamic"))}
    is_package = _is_package(files)
    is_listed = bool(project) and not dynamic
    builds_early = is_listed and is_package and "build-system" in files.pyproject()
    if is_listed:
        install += _list_dependencies(files, plan.extras, builds_early)
        wanted = ["-r", ".venv/needs.txt", *wanted]
    if wanted:
        install.append(f"{_PIP} {shlex.join(wanted)}")
    if is_package:
        itself = shlex.join(["-e", f".[{','.join(plan.extras)}]" if plan.extras else "."])
        if builds_early:
            # In a separate folder, so that tests cannot import the build's dependencies.
            install.append(f"{_PIP} --target .venv/build -r .venv/build.txt editables")
            setup.append(f'PYTHONPATH="$PWD/.venv/build" {_PIP} --no-build-isolation {itself} ||')
        setup.append(f"{'  ' * builds_early}{_PIP} {itself}")
    install += _linters_venv(plan)
    if plan.files or is_listed:
        install += needs_whole_tree_if(_FROM_A_FOLDER)
    paths = requirements.included(files, plan.files)
    return InstallSteps((_program(python),), tuple(install), tuple(setup), tuple(paths))


def _list_dependencies(files: Files, extras: list[str], build: bool) -> list[str]:
    optional = files.pyproject("project", "optional-dependencies")

    def inner(extra: str) -> list[str]:
        return requirements.own_extras(files, strings(optional.get(extra)))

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


def _is_package(files: Files) -> bool:
    settings = files.pyproject()
    if files.pyproject("tool", "poetry").get("package-mode") is False:
        return False
    in_src = "project" in settings and files.matching(r"src/.*")
    return bool("build-system" in settings or files.existing("setup.py") or in_src)


def _program(python: str) -> str:
    return python.split()[-1]


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
