"""Decides which of an outside runner's tasks a combination needs.

A runner knows only the inputs that were declared to it. So a file that no tested task declares,
such as a shared script or a lockfile, counts as an input of every task.
"""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from sluice.git import repository, trees
from sluice.git.trees import TreeChange
from sluice.model import text
from sluice.model.patterns import Ignore, Matcher, owner
from sluice.runners.planning import Graph, with_dependents, with_needs
from sluice.runners.protocol import CannotPlan, Workspace
from sluice.runners.relay import say

USUAL_TARGETS = ("build", "lint", "check", "typecheck", "type-check", "check-types", "test", "e2e")
"""For runners that do not say which tasks are checks, unlike `deploy` or `clean`."""

_SETTINGS = re.compile(
    # At the root: these runners' settings, and what fixes the versions of all that is installed.
    r"\.moon/.*|\.config/moon/.*|turbo\.jsonc?|nx\.json|\.config/sluice\.toml"
    r"|\.prototools|package\.json|pnpm-workspace\.yaml"
    r"|[^/]*[.-]lock(b|\.json|\.yaml)?|npm-shrinkwrap\.json|go\.(work\.)?sum"
    # A project's moon settings can change the needs of any other project's tasks.
    r"|(.*/)?moon\.(ya?ml|jsonc?|pkl|hcl|toml)"
)


class FileOwners(NamedTuple):
    """What a runner knows of the files that the tested tasks read."""

    covers: Callable[[str], bool]
    """Whether it can tell every task that a file matters to."""
    affected: Callable[[list[TreeChange]], Iterable[str]]
    """The tasks that these changes matter to. Their dependents may be left out."""
    inputs: Mapping[str, Iterable[str]]
    """Each task's globs, from the root. sluice matches them against what a runner may overlook."""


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


def wanted(workspace: Workspace, graph: Graph, tested: set[str], owners: FileOwners) -> set[str]:
    if workspace.only is not None:
        return tested.intersection(workspace.only)
    if workspace.base is None:
        return tested
    repo = repository.find(workspace.root)
    changes, tree = trees.changes(repo, workspace.base, "HEAD"), trees.entries(repo, "HEAD")
    sides = [(path, entry) for path, *both in changes for entry in both if entry]
    if shared := undeclared(workspace, tree, sides, owners.covers):
        say(f"{text.one_line(text.listing(shared))} could affect any task")
        return tested
    if not changes:
        return set()
    overlooked = readers(owners.inputs, list(filter(_may_be_overlooked, changes)))
    return tested & with_dependents(graph, overlooked.union(owners.affected(changes)))


def _may_be_overlooked(change: TreeChange) -> bool:
    """Runners go by the plain files that exist, and some misread a name that git would quote."""
    is_plain_file = change.after is not None and not change.may_hold_files
    return not (is_plain_file and re.fullmatch(r"[\w./@+-]+", change.path, re.ASCII))


def undeclared(
    workspace: Workspace,
    tree: Mapping[str, str],
    entries: Iterable[tuple[str, str]],
    covers: Callable[[str], bool],
) -> list[str]:
    """The paths in `entries` that count for every task. `tree` is the whole checkout."""
    ignore = Ignore(workspace.policy.ignore)
    linked = trees.link_targets(repository.find(workspace.root), tree)

    def is_declared(path: str, entry: str) -> bool:
        if _SETTINGS.fullmatch(path):
            return False
        # No runner knows who reads a file by way of a submodule or a link.
        if not (trees.may_hold_files(entry) or owner(path, linked)) and covers(path):
            return True
        return ignore.matches(path, is_folder=entry.startswith(trees.SUBMODULE))

    return sorted({path for path, entry in entries if not is_declared(path, entry)})


def touched(changes: Collection[TreeChange], folders: Collection[str]) -> set[str]:
    """Those of the projects' `folders` that own a change, or lie inside a changed submodule."""
    found = {owner(change.path, folders) for change in changes}
    holders = {change.path for change in changes if change.may_hold_files}
    return {folder for folder in folders if folder in found or owner(folder, holders)}


def readers(inputs: Mapping[str, Iterable[str]], changes: Collection[TreeChange]) -> set[str]:
    """The tasks whose `inputs` may match a change. A glob for a folder covers all that is in it."""
    if not changes:
        return set()
    matcher = Matcher(
        {
            task: [_widened(glob) for glob in globs if not glob.startswith("!")]
            for task, globs in inputs.items()
        }
    )
    answers = {matcher.matching(change.path) for change in changes}
    answers |= {matcher.matching_inside(change.path) for change in changes if change.may_hold_files}
    return set().union(*answers)


def _widened(glob: str) -> str:
    """A pattern that matches at least as much as the glob does in any runner's dialect."""
    simple = re.sub(r"\{[\w.,-]*\}", "*", glob)
    # From the first segment with any rarer syntax, anything may follow.
    fixed = re.split(r"[^/]*[{(<\[$\\]", simple)[0].strip("/")
    return "*" if fixed in ("", ".") else f"/{fixed}"
