"""Finds a project's checks, and writes a first policy for them."""

import os
from typing import NamedTuple

from sluice import policy, targets
from sluice.errors import SluiceError
from sluice.git import refs
from sluice.git.repository import Repository
from sluice.init import compiled, node, python
from sluice.init.files import Files
from sluice.init.recipe import Recipe, render


class Written(NamedTuple):
    path: str
    recipes: list[Recipe]
    target: str
    text: str


def write_policy(repo: Repository) -> Written:
    if not repo.worktree:
        message = "this repository has no worktree to look at; run `sluice init` in one"
        raise SluiceError("no-worktree", message, ["git worktree list"])
    path = os.path.join(repo.worktree, policy.PATH)
    if os.path.lexists(path):
        message = f"{policy.PATH} exists already, and is left as it is"
        raise SluiceError("policy-exists", message, [f"$EDITOR {path}", "sluice doctor"])
    # A checkout holds only what is committed, so other files count only in a new project.
    recipes = detect(Files.tracked(repo.worktree)) or detect(Files.unignored(repo.worktree))
    if not recipes:
        raise SluiceError(
            "no-checks",
            "found no checks of pytest, npm, cargo, go, make, moon, turbo or nx at the root; "
            f'write {policy.PATH} with two lines: [tests] and command = "what runs your tests"',
            [f"mkdir -p .config && $EDITOR {policy.PATH}"],
        )
    target = next(iter(targets.names(repo)), None) or refs.current_branch(repo) or "main"
    text = render(recipes, target)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "x", encoding="utf-8") as file:
        file.write(text)
    return Written(path, recipes, target, text)


def detect(files: Files) -> list[Recipe]:
    if monorepo := node.task_runner(files):
        return [monorepo]
    kinds = (python.project, node.scripts, compiled.cargo, compiled.go)
    found = [recipe for kind in kinds if (recipe := kind(files))]
    # A Makefile beside one of those seldom installs what its tests need.
    last_resort = None if found else compiled.make(files) or python.loose_tests(files)
    return [last_resort] if last_resort else found
