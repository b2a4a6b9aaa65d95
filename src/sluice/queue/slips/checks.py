"""Looks for each kind of slip in turn.

A kind of slip is a module with `find(submitted, suspects) -> Slip | None`, and a line in `_TABLE`.
"""

import importlib
from collections.abc import Callable, Collection

from sluice.git import refs, trees
from sluice.git.process import GitError, fields, git
from sluice.model.errors import SluiceError
from sluice.queue.slips.model import MARKER, SEARCH_ENV
from sluice.queue.slips.model import Submitted as Submitted


def _has_merges(submitted: Submitted, suspects: list[str]) -> bool:
    return any(len(parents) > 1 for parents in submitted.own.values())


def _has_suspects(submitted: Submitted, suspects: list[str]) -> bool:
    return bool(suspects)


def _is_for_other_target(submitted: Submitted, suspects: list[str]) -> bool:
    return submitted.tip.target != refs.default_branch(submitted.repo)


# Each kind, and a test that spares most submissions the import of its module.
_TABLE: dict[str, Callable[[Submitted, list[str]], bool]] = {
    "other-target": _is_for_other_target,
    "dropped-work": _has_merges,
    "markers": _has_suspects,
    "stray-submodule": _has_suspects,
    "unpushed-submodule": _has_suspects,
}
KINDS = tuple(kind for kind in _TABLE if kind != "unpushed-submodule")
"""What `--allow` takes. A pointer that nobody else can fetch is never meant."""


def check(submitted: Submitted, allowed: Collection[str]) -> None:
    """Raises SluiceError for the first slip, with its cure."""
    if not submitted.own:
        return
    suspects = _suspects(submitted)
    for kind, may_apply in _TABLE.items():
        if (kind in KINDS and kind in allowed) or not may_apply(submitted, suspects):
            continue
        module = importlib.import_module(f"{__package__}.{kind.replace('-', '_')}")
        if slip := module.find(submitted, suspects):
            way_past = f" If it is meant, submit with --allow {kind}." if kind in KINDS else ""
            raise SluiceError(kind, slip.message + way_past, slip.cure)


def _suspects(submitted: Submitted) -> list[str]:
    """The paths where a changed line looks like a marker, a submodule's pointer or its listing."""
    repo, old, new = submitted.repo, submitted.base, submitted.commit
    lines = f"-G{MARKER}|^Subproject commit |^\\[submodule |^\tpath = "
    options = ("-r", "-z", "--name-only", "--ignore-submodules=none", lines)
    try:
        return fields(git(repo.common_dir, "diff-tree", *options, old, new, env=SEARCH_ENV))
    except GitError:  # a partial clone could not fetch a file's old content
        return [change.path for change in trees.changes(repo, old, new)]
