"""Applies the change between two commits to a third, and tells whether it is there already."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from sluice.git import commits, trees
from sluice.git.merging import MergeConflict, merge
from sluice.git.process import GitError
from sluice.git.repository import Repository


def apply(repo: Repository, tree: str, old: str, new: str) -> str | MergeConflict:
    """`tree` with the change from the commit `old` to the commit `new`."""
    # Before 2.40 there is no --merge-base, so both sides are made children of the base.
    ours = commits.scaffold(repo, tree, [old])
    return merge(repo, ours, commits.scaffold(repo, f"{new}^{{tree}}", [old]))


def has(repo: Repository, tree: str, old: str, new: str) -> bool:
    return apply(repo, tree, old, new) == tree


def lacking(repo: Repository, tip: str, commit: str) -> Iterator[str]:
    """Those of `commit` and its ancestors whose patch `tip` does not have, newest first."""
    options = ("--cherry-pick", "--right-only", "--no-merges", "--parents", "--topo-order")
    listed = trees.rev_list(repo, [f"{tip}...{commit}"], (), *options)
    tree = trees.tree_of(repo, tip)
    for id, *parents in map(str.split, listed):
        # Git's patch ids differ as soon as the lines around a change do.
        with suppress(GitError):  # in a client's sandbox, git can write no objects
            if parents and has(repo, tree, parents[0], id):
                continue
        yield id


def copied(repo: Repository, originals: Iterable[str], commit: str, shared: str) -> set[str]:
    """Those in `commit` that repeat the patch of a commit that only one of `originals` has.

    What `shared` holds is left out, which spares git the patches of a long history.
    """
    options = ("--cherry-mark", "--right-only", "--no-merges", "--ignore-missing")
    marked = trees.rev_list(repo, [f"{each}...{commit}" for each in originals], [shared], *options)
    return {each[1:] for each in marked if each.startswith("=")}
