"""Projects whose Makefile has a goal for the tests."""

import re

from sluice.init.files import Files
from sluice.init.recipe import Check, InstallSteps, Recipe


def recipe(files: Files) -> Recipe | None:
    for name in files.among("GNUmakefile", "makefile", "Makefile")[:1]:
        rules = re.findall(r"^([^\s#:=][^\n#:=]*):(?!:?=)", files.text(name), re.MULTILINE)
        for goal in ("test", "check", "tests"):
            if any(goal in rule.split() for rule in rules):
                return Recipe("make", {"test": Check(f"make {goal}")}, InstallSteps(("make",)))
    return None
