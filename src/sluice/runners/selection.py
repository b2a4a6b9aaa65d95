"""Decides which of an outside runner's tasks a combination needs.

A runner knows only the inputs that were declared to it. So a file that no tested task claims, be it
a shared script, a lockfile or the runner's own settings, counts for every task.
"""

import fnmatch
import os
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import pathspec

from sluice import text
from sluice.git.process import git
from sluice.runners.planning import Graph, with_dependents, with_needs
from sluice.runners.protocol import CannotPlan, Workspace
from sluice.runners.relay import say

USUAL_TARGETS = ("build", "lint", "check", "typecheck", "type-check", "check-types", "test", "e2e")
"""For runners that do not say which tasks are checks, as against `deploy` or `clean`."""

_SETTINGS = re.compile(
    # At the root: these runners' settings, and what fixes the versions of all that is installed.
    r"\.moon/.*|\.config/moon/.*|turbo\.jsonc?|nx\.json|\.config/sluice\.toml"
    r"|\.prototools|package\.json|pnpm-workspace\.yaml"
    r"|[^/]*[.-]lock(b|\.json|\.yaml)?|npm-shrinkwrap\.json|go\.(work\.)?sum"
    # A project's moon settings can change the needs of any other project's tasks.
    r"|(.*/)?moon\.(ya?ml|jsonc?|pkl|hcl|toml)"
)


class Claims(NamedTuple):
    """What a runner knows of the files that the tested tasks read."""

    covers: Callable[[str], bool]
    """Whether it can tell every task that a file matters to."""
    affected: Callable[[list[str]], Iterable[str]]
    """The tasks that these changed files matter to. Their dependents may be left out."""


def matching(names: Collection[str], targets: Iterable[str]) -> set[str]:
    """`test`, `:test`, `api:test`, `api#test` and `api:*` all name tasks."""
    found: set[str] = set()
    for target in targets:
        if not (matches := {name for name in names if names_task(target, name)}):
            raise CannotPlan(
                f"tests.targets names {target!r}, which matches no task that can be tested; "
                f"there are: {text.listing(sorted(names), 8) or 'none'}"
            )
        found |= matches
    return found


def names_task(target: str, name: str) -> bool:
    task = name.split(":", 1)[-1]
    whole = target.replace("#", ":", 1)
    return fnmatch.fnmatchcase(name, whole) or fnmatch.fnmatchcase(task, target.removeprefix(":"))


def tested(workspace: Workspace, graph: Graph, usual: Iterable[str], endless: set[str]) -> set[str]:
    """The policy's targets or else the `usual` ones, less any that would never end."""
    runnable = graph.keys() - with_dependents(graph, endless)
    targets = workspace.policy.targets
    chosen = matching(runnable, targets) if targets else set(usual)
    if left_out := sorted(chosen - runnable - endless):
        say(f"left out, for needing a task that never ends: {text.listing(left_out)}")
    if not (chosen := chosen & runnable):
        raise CannotPlan(
            f"{workspace.policy.runner} has no task that sluice knows as a check; "
            'name them in the policy, such as [tests] targets = ["verify"]'
        )
    return with_needs(graph, chosen)


def wanted(workspace: Workspace, graph: Graph, tested: set[str], claims: Claims) -> set[str]:
    if workspace.only is not None:
        return tested.intersection(workspace.only)
    if workspace.base is None:
        return tested
    diff = ("diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")
    changed = git(workspace.root, *diff, workspace.base, "HEAD", "--").split("\0")[:-1]
    if loose := unclaimed(workspace, changed, claims.covers):
        say(f"{text.one_line(text.listing(loose))} could affect any task")
        return tested
    return tested & with_dependents(graph, claims.affected(changed) if changed else ())


def unclaimed(
    workspace: Workspace, paths: Iterable[str], covers: Callable[[str], bool]
) -> list[str]:
    ignore = pathspec.GitIgnoreSpec.from_lines(workspace.policy.ignore)
    return [
        path
        for path in paths
        if _SETTINGS.fullmatch(path) or not (covers(path) or ignore.match_file(path))
    ]


def owner(path: str, folders: Collection[str]) -> str | None:
    """The deepest of `folders` that holds `path`. The root owns nothing: all can read its files."""
    while path:
        if path in folders:
            return path
        path = os.path.dirname(path)
    return None
