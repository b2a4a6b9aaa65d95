"""Puts a submission on a commit, with what its earlier landings call for."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sluice.git import commits, patches, trees
from sluice.git.combine import Combined, MergeConflict, Restored, combine
from sluice.git.merging import merge
from sluice.git.repository import Repository
from sluice.model.records import Submission
from sluice.queue.history.reverts import Reverts
from sluice.queue.history.taken_out import BranchHistory
from sluice.store.landings import PastLanding

RESTORES, LEAVES_OUT = "Sluice-Restores", "Sluice-Leaves-Reverted"


class Placing(NamedTuple):
    """All that is needed from the store, so that git's part can run in the background."""

    repo: Repository
    onto: str
    submission: Submission
    method: str
    branch: BranchHistory | None
    """None where all was merged, so that git itself knows what has landed."""
    queued: Sequence[str]
    """The commits of the submissions in `onto` that have not landed."""
    own_landings: Sequence[PastLanding]
    like_landings: Sequence[PastLanding]
    recent: Sequence[PastLanding]

    def place(
        self, title: str, trailers: Mapping[str, str], stop: Callable[[], None]
    ) -> Combined | MergeConflict:
        """Raises SentBack where reverted work stands in the way."""
        repo, onto, s = self.repo, self.onto, self.submission
        stacked_on = self.branch.included(self.queued) if self.branch else []
        reverts = Reverts(repo, onto, s, self.own_landings, self.recent)
        restored = reverts.restore()
        named = {
            RESTORES: restored and restored.numbers,
            LEAVES_OUT: [e.number for e in reverts.merged],
        }
        trailers = {**trailers, **{k: " ".join(map(str, v)) for k, v in named.items() if v}}

        def attempt(tree: str | None) -> Combined | MergeConflict:
            return combine(
                repo, onto, s.commit, self.method, title, trailers, stacked_on, stop, restored, tree
            )

        made = attempt(None)
        if isinstance(made, MergeConflict) and self.branch and stacked_on:
            tree = self._as_the_branch_merged(self.branch, restored)
            made = attempt(tree) if isinstance(tree, str) else made
        if isinstance(made, MergeConflict) and restored:
            raise reverts.in_conflict(None, made)
        # Under `merge`, a branch that adds nothing may still get a commit.
        if isinstance(made, Combined) and (
            made.commit == onto
            or ((self.like_landings or stacked_on) and made.tree == trees.tree_of(repo, onto))
        ):
            Reverts(repo, onto, s, self.like_landings, self.recent).require_present()
        return made

    def _as_the_branch_merged(
        self, branch: BranchHistory, restored: Restored | None
    ) -> str | MergeConflict:
        """The merged tree, where the branch has merged the squash of commits that it holds.

        It has then settled their conflicts with later work, and must not meet them again.
        """
        repo, onto, s = self.repo, self.onto, self.submission
        standing = branch.landed()[0]
        unmerged = set(trees.beyond(repo, [each.after for each in standing], [s.commit]))
        others = [each.commit for each in standing if each.after in unmerged]
        theirs = trees.tree_of(repo, onto)
        parents = [onto, *branch.holding([*self.queued, *others])]
        tree = merge(
            repo, commits.scaffold(repo, restored.tree if restored else theirs, parents), s.commit
        )
        # To git, a squash and its revert are no change, so the branch still has reverted work.
        merged = [e for e in standing if e.after not in unmerged and e.commit in branch.own]
        for landed in sorted(merged, reverse=True):
            is_due = restored and landed.number in restored.numbers
            if (
                isinstance(tree, str)
                and not is_due
                and patches.has(repo, theirs, landed.after, landed.before)
            ):
                without = patches.apply(repo, tree, landed.after, landed.before)
                if isinstance(without, MergeConflict):
                    raise Reverts(repo, onto, s, [landed]).in_conflict([landed], without)
                tree = without
        return tree
