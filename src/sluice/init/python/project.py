"""Python projects."""

from collections.abc import Callable
from functools import partial

from sluice.init.files import Files
from sluice.init.python import installers, linters, requirements, test_runners
from sluice.init.recipe import Check, InstallSteps, Recipe, with_fallbacks

_Planner = Callable[[list[str]], requirements.InstallPlan]
"""Plans an installation that has the given linters."""
_PROJECT_FILES = r"pyproject\.toml|setup\.(py|cfg)|manage\.py|requirements(\.txt|/[^/]*\.txt)"


def recipe(files: Files) -> Recipe | None:
    return from_test_files(files) if files.matching(_PROJECT_FILES) else None


def from_test_files(files: Files) -> Recipe | None:
    lists = requirements.lists(files)
    if not (runner := test_runners.find(files, lists)):
        return None
    found = linters.find(files, lists)
    for_tests = ["pytest"] * (runner.kind == "pytest")
    by_ci = requirements.named_by_ci(files, lists)
    of_runner = [each for each in lists if each.name == requirements.TOX and runner.is_from_tox]

    def full(tools: list[str]) -> requirements.InstallPlan:
        return requirements.choose(files, lists, for_tests, tools, [*of_runner, *by_ci])

    def minimal(_: list[str]) -> requirements.InstallPlan:
        """The fallback: an extra or a linter may need a library or Python that is missing here."""
        return requirements.choose(files, lists, for_tests, [], of_runner)

    tools = [linter.package for linter in found]
    separate = {*map(requirements.package_name, full(tools).linters)}
    checks = {linter.task: _check(linter, linter.package in separate) for linter in found}
    # Activated, so that tests find the project's own commands.
    checks["test"] = Check(f"{installers.ACTIVATE} && {runner.command}")
    recipes: dict[InstallSteps, Recipe] = {}
    for plan in (full, minimal):
        for install in installers.candidates(files):
            install_with = partial(_steps, install, plan)
            steps = install_with(tools)
            recipes.setdefault(steps, Recipe(runner.kind, checks, steps, install_with=install_with))
    return with_fallbacks(*recipes.values())


def _steps(install: installers.Installer, plan: _Planner, tools: list[str]) -> InstallSteps:
    return install(plan(tools))


def _check(linter: linters.Linter, has_own_venv: bool) -> Check:
    # As a module, a linter that is not installed cannot come from the user's PATH.
    command = f"python -m {linter.command}"
    if has_own_venv:
        command = f"{installers.TOOLS}/bin/{command} {linter.venv_options}".rstrip()
    return Check(f"{installers.ACTIVATE} && {command}", optional=True, tool=linter.package)
