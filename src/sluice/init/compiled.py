"""Projects whose one tool fetches, builds and tests."""

import re

from sluice.init.files import Files
from sluice.init.recipe import Recipe
from sluice.policy import Task


def cargo(files: Files) -> Recipe | None:
    if not files.among("Cargo.toml"):
        return None
    locked = " --locked" if files.among("Cargo.lock") else ""
    test = Task(f"cargo test --workspace{locked}")
    return Recipe("cargo", {"test": test}, ("cargo",), keep=("/target",))


def go(files: Files) -> Recipe | None:
    if not files.among("go.work", "go.mod"):
        return None
    # `./...` stops at the edge of a module.
    packages = "$(go list -m -f '{{.Path}}/...')" if files.among("go.work") else "./..."
    return Recipe("go", {"test": Task(f"go test {packages}")}, ("go",))


def make(files: Files) -> Recipe | None:
    for name in files.among("GNUmakefile", "makefile", "Makefile")[:1]:
        rules = re.findall(r"^([^\s#:=][^\n#:=]*):(?!:?=)", files.text(name), re.MULTILINE)
        for goal in ("test", "check", "tests"):
            if any(goal in rule.split() for rule in rules):
                return Recipe("make", {"test": Task(f"make {goal}")}, ("make",))
    return None
