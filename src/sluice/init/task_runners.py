"""Workspaces whose tasks a task runner describes."""

from sluice.init.files import Files
from sluice.init.node import managers
from sluice.init.recipe import InstallSteps, Recipe

_SETTINGS = {
    "moon": r"(\.moon|\.config/moon)/workspace\..*",
    "turbo": r"turbo\.jsonc?",
    "nx": r"nx\.json",
}


def recipe(files: Files) -> Recipe | None:
    for runner, pattern in _SETTINGS.items():
        if not files.matching(pattern):
            continue
        if files.among("package.json"):
            return Recipe(runner, {}, managers.installed(files).installation, runner)
        return Recipe(runner, {}, InstallSteps((runner,)), runner)
    return None
