"""Walks the commits that a branch would carry into its target."""

from collections.abc import Collection, Iterable, Mapping

from sluice.model.graphs import closure

BranchCommits = Mapping[str, tuple[str, ...]]
"""A branch's commits that the target lacks, newest first, each with its parents."""


def ancestors(own: BranchCommits, commits: Iterable[str]) -> set[str]:
    """Those of `own` that are among `commits` or their ancestors."""
    return own.keys() & closure(commits, lambda commit: own.get(commit, ()))


def heads(own: BranchCommits, commits: Collection[str]) -> list[str]:
    """Those of `commits` that are no ancestor of another of them, newest first."""
    below = ancestors(own, (parent for commit in commits for parent in own.get(commit, ())))
    return [commit for commit in own if commit in commits and commit not in below]
