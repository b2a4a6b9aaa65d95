"""Puts a submission on a commit, allowing for its earlier squashed or reverted landings."""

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


class MergeInputs(NamedTuple):
    """All that is needed from the store, so that git's part can run in the background."""

    repo: Repository
    onto: str
    submission: Submission
    method: str
    branch: BranchHistory | None
    """None if every landing was a merge, so that git itself knows what has landed."""
    queued: Sequence[str]
    """The commits of the submissions in `onto` that have not landed."""
    own_landings: Sequence[PastLanding]
    similar_landings: Sequence[PastLanding]
    recent: Sequence[PastLanding]

    def place(
        self, title: str, trailers: Mapping[str, str], stop: Callable[[], None]
    ) -> Combined | MergeConflict:
        """Raises SentBack where reverted work stands in the way."""
        repo, onto, s = self.repo, self.onto, self.submission
        stacked_on = self.branch.included(self.queued) if self.branch else []
        reverts = Reverts(repo, onto, s, self.own_landings, self.recent)
        restored = reverts.restore()
        trailers = dict(trailers)
        if restored:
            trailers[RESTORES] = " ".join(map(str, restored.numbers))
        if reverts.merged:
            trailers[LEAVES_OUT] = " ".join(str(each.number) for each in reverts.merged)

        def attempt(tree: str | None) -> Combined | MergeConflict:
            return combine(
                repo, onto, s.commit, self.method, title, trailers, stacked_on, stop, restored, tree
            )

        result = attempt(None)
        if isinstance(result, MergeConflict) and self.branch and stacked_on:
            tree = self._merge_past_squashes(self.branch, restored)
            result = attempt(tree) if isinstance(tree, str) else result
        if isinstance(result, MergeConflict) and restored:
            raise reverts.in_conflict(result)
        # Under `merge`, a branch that adds nothing may still get a commit.
        if isinstance(result, Combined) and (
            result.commit == onto
            or ((self.similar_landings or stacked_on) and result.tree == trees.tree_of(repo, onto))
        ):
            Reverts(repo, onto, s, self.similar_landings, self.recent).require_present()
        return result

    def _merge_past_squashes(
        self, branch: BranchHistory, restored: Restored | None
    ) -> str | MergeConflict:
        """The merged tree, where the branch has merged the squash of commits that it holds.

        It has already resolved their conflicts with later work, so they must not come up again.
        """
        repo, onto, s = self.repo, self.onto, self.submission
        present = branch.landed()[0]
        unmerged = set(trees.beyond(repo, [each.after for each in present], [s.commit]))
        others = [each.commit for each in present if each.after in unmerged]
        onto_tree = trees.tree_of(repo, onto)
        parents = [onto, *branch.holding([*self.queued, *others])]
        ours = commits.scaffold(repo, restored.tree if restored else onto_tree, parents)
        tree = merge(repo, ours, s.commit)
        # To git, a squash and its revert are no change, so the branch still has reverted work.
        merged = [e for e in present if e.after not in unmerged and e.commit in branch.own]
        for landed in sorted(merged, reverse=True):
            if isinstance(tree, MergeConflict) or (restored and landed.number in restored.numbers):
                continue
            if patches.has(repo, onto_tree, landed.after, landed.before):
                tree = patches.apply(repo, tree, landed.after, landed.before)
                if isinstance(tree, MergeConflict):
                    raise Reverts(repo, onto, s, [landed]).in_conflict(tree, [landed])
        return tree
