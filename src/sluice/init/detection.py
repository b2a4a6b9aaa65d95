"""Tells which kinds of project a repository holds, and drafts a policy for them."""

import os
from collections import Counter

from sluice.config import policy
from sluice.git import refs, targets
from sluice.git.process import git
from sluice.git.repository import Repository
from sluice.init.build_tools import cargo, go, gradle, make, maven, task_runner
from sluice.init.draft import PolicyDraft
from sluice.init.files import Files
from sluice.init.node import project as node
from sluice.init.python import project as python
from sluice.init.recipe import Recipe
from sluice.model.errors import SluiceError

_DETECTORS = (python.recipe, node.recipe, cargo, go, maven, gradle)
# Only if those find no tests. A Makefile seldom installs what its tests need.
_LAST_RESORTS = (make, python.from_test_files)


def propose(repo: Repository) -> PolicyDraft:
    if not repo.worktree:
        message = "this repository has no worktree to look at; run `sluice init` in one"
        raise SluiceError("no-worktree", message, ["git worktree list"])
    path = os.path.join(repo.worktree, policy.PATH)
    if os.path.lexists(path):
        message = f"{policy.PATH} exists already, and is left as it is"
        raise SluiceError("policy-exists", message, [f"$EDITOR {path}", "sluice doctor"])
    # A checkout holds only what is committed, so other files count only in a new project.
    recipes = _detect(Files.tracked(repo.worktree)) or _detect(Files.unignored(repo.worktree))
    if not recipes:
        raise SluiceError(
            "no-checks",
            "found no checks of Python, Node.js, cargo, go, Maven, Gradle, make, moon, turbo or nx "
            f"at the root; write {policy.PATH} with two lines: "
            '[tests] and command = "what runs your tests"',
            [f"mkdir -p .config && $EDITOR {policy.PATH}"],
        )
    target = next(iter(targets.names(repo)), None) or refs.current_branch(repo) or "main"
    remote = "origin" if "origin" in git(repo.common_dir, "remote").split("\n") else None
    return PolicyDraft(path, tuple(recipes), target, remote)


def write(draft: PolicyDraft) -> None:
    os.makedirs(os.path.dirname(draft.path), exist_ok=True)
    with open(draft.path, "x", encoding="utf-8") as file:
        file.write(draft.text)


def _detect(files: Files) -> list[Recipe]:
    if monorepo := task_runner(files):
        return [monorepo]
    found = [recipe for detector in _DETECTORS if (recipe := detector(files))]
    for detector in _LAST_RESORTS:
        if not any(recipe.has_tests for recipe in found) and (recipe := detector(files)):
            found.append(recipe)
    uses = Counter(name for recipe in found for name in recipe.checks)
    return [_with_prefix(recipe, {name for name in uses if uses[name] > 1}) for recipe in found]


def _with_prefix(recipe: Recipe, clashing: set[str]) -> Recipe:
    def renamed(*names: str) -> tuple[str, ...]:
        return tuple(f"{recipe.kind}-{name}" if name in clashing else name for name in names)

    checks = (
        check._replace(needs=renamed(*check.needs), after=renamed(*check.after))
        for check in recipe.checks.values()
    )
    return recipe._replace(
        checks=dict(zip(renamed(*recipe.checks), checks, strict=True)),
        fallback=recipe.fallback and _with_prefix(recipe.fallback, clashing),
    )
