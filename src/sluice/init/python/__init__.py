"""Python projects."""

from sluice.init.files import Files
from sluice.init.python import installers, linters, requirements, test_runners
from sluice.init.recipe import Check, Recipe, with_fallbacks

_DESCRIPTIONS = r"pyproject\.toml|setup\.(py|cfg)|manage\.py|requirements(\.txt|/[^/]*\.txt)"


def recipe(files: Files) -> Recipe | None:
    return loose_tests(files) if files.matching(_DESCRIPTIONS) else None


def loose_tests(files: Files) -> Recipe | None:
    lists = requirements.lists(files)
    if not (runner := test_runners.find(files, lists)):
        return None
    found = linters.find(files, lists)
    # Activated, so that tests find the project's own commands. As a module, a linter that .venv
    # lacks cannot come from the user's PATH.
    checks = {
        linter.task: Check(f"{installers.ACTIVATE} && python -m {linter.command}", optional=True)
        for linter in found
    }
    checks["test"] = Check(f"{installers.ACTIVATE} && {runner.command}")
    for_tests = ["pytest"] * (runner.kind == "pytest")
    tools = for_tests + [linter.package for linter in found]
    everything = requirements.choose(files, lists, tools, requirements.named_by_ci(files, lists))
    # An extra or a linter may need a library or a version of Python that this machine lacks.
    least = requirements.choose(files, lists, for_tests)
    ways = (way for needs in (everything, least) for way in installers.installations(files, needs))
    return with_fallbacks(*(Recipe(runner.kind, checks, way) for way in dict.fromkeys(ways)))
