"""Python projects."""

from collections.abc import Callable
from functools import partial

from sluice.init.files import Files
from sluice.init.python import installers, linters, requirements, test_runners
from sluice.init.recipe import Check, InstallSteps, Recipe, with_fallbacks

_DESCRIPTIONS = r"pyproject\.toml|setup\.(py|cfg)|manage\.py|requirements(\.txt|/[^/]*\.txt)"


def recipe(files: Files) -> Recipe | None:
    return loose_tests(files) if files.matching(_DESCRIPTIONS) else None


def loose_tests(files: Files) -> Recipe | None:
    lists = requirements.lists(files)
    if not (runner := test_runners.find(files, lists)):
        return None
    found = linters.find(files, lists)
    for_tests = ["pytest"] * (runner.kind == "pytest")
    by_ci = requirements.named_by_ci(files, lists)
    of_runner = [each for each in lists if each.name == requirements.TOX and runner.is_from_tox]

    def everything(tools: list[str]) -> requirements.Needs:
        return requirements.choose(files, lists, for_tests, tools, [*of_runner, *by_ci])

    def least(_: list[str]) -> requirements.Needs:
        """An extra or a linter may need a library or a Python that this machine lacks."""
        return requirements.choose(files, lists, for_tests, [], of_runner)

    tools = [linter.package for linter in found]
    apart = {*map(requirements.package_name, everything(tools).apart)}
    checks = {linter.task: _check(linter, linter.package in apart) for linter in found}
    # Activated, so that tests find the project's own commands.
    checks["test"] = Check(f"{installers.ACTIVATE} && {runner.command}")
    recipes: dict[InstallSteps, Recipe] = {}
    for needs in (everything, least):
        for install in installers.ways(files):
            install_with = partial(_installation, install, needs)
            way = install_with(tools)
            recipes.setdefault(way, Recipe(runner.kind, checks, way, install_with=install_with))
    return with_fallbacks(*recipes.values())


def _installation(
    install: installers.Way, needs: Callable[[list[str]], requirements.Needs], tools: list[str]
) -> InstallSteps:
    return install(needs(tools))


def _check(linter: linters.Linter, is_apart: bool) -> Check:
    # As a module, a linter that is not installed cannot come from the user's PATH.
    command = f"python -m {linter.command}"
    if is_apart:
        command = f"{installers.TOOLS}/bin/{command} {linter.sees_project}".rstrip()
    return Check(f"{installers.ACTIVATE} && {command}", optional=True, tool=linter.package)
