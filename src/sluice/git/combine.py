"""Puts a submission on top of a commit, in memory, by merge, squash or rebase."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sluice.git import commits, messages, name_clashes
from sluice.git.commits import Commit
from sluice.git.merging import MergeConflict as MergeConflict
from sluice.git.merging import merge
from sluice.git.process import is_ancestor
from sluice.git.repository import Repository
from sluice.git.trees import tree_of


class Combined(NamedTuple):
    commit: str
    tree: str


class Restored(NamedTuple):
    """Reverted landings of the branch, put back."""

    tree: str
    """The tree of `onto`, with their work."""
    numbers: tuple[int, ...]
    original: str
    """The commit that the first of them landed as, for its author and subject."""


class _Step(NamedTuple):
    original: Commit
    tree: str


def combine(
    repo: Repository,
    onto: str,
    commit: str,
    method: str,
    title: str,
    trailers: Mapping[str, str],
    stacked_on: Sequence[str] = (),
    checkpoint: Callable[[], None] = lambda: None,
    restored: Restored | None = None,
    merged: str | None = None,
) -> Combined | MergeConflict:
    """A descendant of `onto` that has the work of `commit`, or `onto` itself if that adds nothing.

    All three are full object ids. `stacked_on` are commits whose work `onto` has already, though
    perhaps squashed or rebased. A rebase calls `checkpoint` for each commit, and that may raise.
    `merged` is the tree of the merge, if the caller has computed it.
    """
    base = Combined(onto, tree_of(repo, onto))
    included = (onto, *stacked_on)
    job = _Combiner(repo, base, commit, title, trailers, included, checkpoint, restored, merged)
    result = {"merge": job.merge, "squash": job.squash, "rebase": job.rebase}[method]()
    if isinstance(result, MergeConflict):
        return result
    clashes = name_clashes.clashing(repo, base.tree, result.tree)
    return MergeConflict(clashes) if clashes else result


class _Combiner(NamedTuple):
    repo: Repository
    base: Combined
    commit: str
    title: str
    trailers: Mapping[str, str]
    included: tuple[str, ...]
    """Commits whose work is in the base."""
    checkpoint: Callable[[], None]
    restored: Restored | None
    merged: str | None

    def merge(self) -> Combined | MergeConflict:
        if isinstance(tree := self._merged_tree(), MergeConflict):
            return tree
        unchanged = tree == self.base.tree
        if unchanged and is_ancestor(self.repo.common_dir, self.commit, self.base.commit):
            return self.base
        message = messages.merged(self.title, self.trailers)
        parents = (self.base.commit, self.commit)
        return Combined(commits.write(self.repo, tree, parents, message), tree)

    def squash(self) -> Combined | MergeConflict:
        if isinstance(tree := self._merged_tree(), MergeConflict):
            return tree
        return self._as_one(tree, self._work())

    def rebase(self) -> Combined | MergeConflict:
        work = self._work()
        plain = [commit for commit in work if len(commit.parents) == 1]
        groups = messages.group_fixups(plain)
        if len(groups) == len(work):
            steps = self._replay(groups)
            return steps if isinstance(steps, MergeConflict) else self._as_many(steps)
        # A merge commit cannot be replayed, and may hold a resolution or other work of its own. A
        # fixup may not apply where it belongs. So the result must be the tree that a merge gives.
        if isinstance(tree := self._merged_tree(), MergeConflict):
            return tree
        steps = self._replay(groups)
        if not isinstance(steps, MergeConflict) and steps and steps[-1].tree == tree:
            return self._as_many(steps)
        return self._as_one(tree, work)

    def _work(self) -> list[Commit]:
        return commits.between(self.repo, self.included, self.commit)

    def _restoring(self) -> list[_Step]:
        if not self.restored:
            return []
        tree, numbers, landed_as = self.restored
        (original,) = commits.between(self.repo, [f"{landed_as}^@"], landed_as)
        message = messages.restored(original, numbers)
        return [_Step(original._replace(message=message), tree)]

    def _merged_tree(self) -> str | MergeConflict:
        if self.merged:
            return self.merged
        ours = self.base.commit
        if self.restored or len(self.included) > 1:
            # What history would be had the parent been merged, so that git finds the right base.
            ours = commits.scaffold(self.repo, (self.restored or self.base).tree, self.included)
        return merge(self.repo, ours, self.commit)

    def _replay(self, groups: Sequence[Sequence[Commit]]) -> list[_Step] | MergeConflict:
        trees = {commit.id: commit.tree for group in groups for commit in group}
        trees[self.base.commit] = self.base.tree
        steps, tree = self._restoring(), (self.restored or self.base).tree
        for group in groups:
            start, began_empty = tree, True
            for commit in group:
                self.checkpoint()
                (parent,) = commit.parents
                before = trees.get(parent) or tree_of(self.repo, parent)
                after: str | MergeConflict = commit.tree
                if before != tree:
                    # Before 2.40 there is no --merge-base, so our side is made a child of the base.
                    after = merge(self.repo, commits.scaffold(self.repo, tree, [parent]), commit.id)
                if isinstance(after, MergeConflict):
                    return after
                tree, began_empty = after, began_empty and commit.tree == before
            # As in git rebase, a commit that began empty stays, and one that became empty goes.
            if tree != start or began_empty:
                steps.append(_Step(messages.fold_fixups(group), tree))
        return steps

    def _as_one(self, tree: str, work: Sequence[Commit]) -> Combined:
        if tree == self.base.tree:
            return self.base
        plain = [commit for commit in work if len(commit.parents) < 2] or work
        work = [step.original for step in self._restoring()]
        work += map(messages.fold_fixups, messages.group_fixups(plain))
        message = messages.squashed(self.title, work, self.trailers)
        commit = commits.write(self.repo, tree, [self.base.commit], message, work[0].author)
        return Combined(commit, tree)

    def _as_many(self, steps: Sequence[_Step]) -> Combined:
        if not steps or steps[-1].tree == self.base.tree:
            return self.base
        tip = self.base.commit
        for step in steps:
            self.checkpoint()
            message = messages.replayed(step.original, self.trailers if step is steps[-1] else {})
            tip = commits.write(self.repo, step.tree, [tip], message, step.original.author)
        return Combined(tip, steps[-1].tree)
