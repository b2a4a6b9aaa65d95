"""Python projects."""

from sluice.init.files import Files
from sluice.init.python import installers, linters, requirements, test_runners
from sluice.init.recipe import Check, Recipe

_DESCRIPTIONS = r"pyproject\.toml|setup\.(py|cfg)|manage\.py|requirements(\.txt|/[^/]*\.txt)"


def recipe(files: Files) -> Recipe | None:
    return loose_tests(files) if files.matching(_DESCRIPTIONS) else None


def loose_tests(files: Files) -> Recipe | None:
    lists = requirements.lists(files)
    if not (runner := test_runners.find(files, lists)):
        return None
    found = linters.find(files, lists)
    tools = [*["pytest"] * (runner.kind == "pytest"), *(linter.package for linter in found)]
    # Activated, so that tests find the project's own commands.
    checks = {
        linter.task: Check(f"{installers.ACTIVATE} && {linter.command}", optional=True)
        for linter in found
    }
    checks["test"] = Check(f"{installers.ACTIVATE} && {runner.command}")
    needs = requirements.choose(files, lists, tools)
    usual, *others = (
        Recipe(runner.kind, checks, way) for way in installers.installations(files, needs)
    )
    return usual._replace(fallback=next(iter(others), None))
