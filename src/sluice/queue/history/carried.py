"""Which of a branch's commits the target has the work of, though squashed or rebased.

Git cannot tell. It would take a file that the branch added and then removed for unchanged, and
bring back work that has since been reverted.
"""

from collections.abc import Collection, Mapping

from sluice.git import trees
from sluice.git.repository import Repository

Own = Mapping[str, tuple[str, ...]]
"""A branch's commits that the target lacks, newest first, each with its parents."""


def shared_with(repo: Repository, own: Own, tip: str, others: Collection[str]) -> set[str]:
    """Those of `own` that one of the commits `others` holds too."""
    if not (own and others):
        return set()
    return own.keys() - trees.beyond(repo, [next(iter(own))], [tip, *others])


def heads(own: Own, commits: Collection[str]) -> list[str]:
    """The fewest of `commits` that hold the rest, newest first."""
    found, below = [], set[str]()
    for commit, parents in own.items():
        if commit in commits and commit not in below:
            found.append(commit)
        if commit in commits or commit in below:
            below.update(parents)
    return found
