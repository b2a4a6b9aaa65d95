"""Brings a branch's reverted landings back when that branch is submitted again.

Git takes their commits for merged, so a merge alone would leave the work out.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from sluice.errors import SentBack
from sluice.git import patches, trees
from sluice.git.combine import Restored
from sluice.git.merging import Conflict
from sluice.git.process import call, is_ancestor
from sluice.git.repository import Repository
from sluice.store import landings as store
from sluice.store.database import Database
from sluice.store.landings import Landed
from sluice.store.records import Submission
from sluice.targets import Tip
from sluice.text import listing, one_line

_MOST_LANDINGS = 20
"""How many of a branch's latest landings are looked at."""
_MOST_LOOKALIKES = 10


class _Later(NamedTuple):
    """A commit of the target that the branch has not seen."""

    id: str
    reverts: list[str]
    """The commits that its message names, perhaps abbreviated."""
    paths: frozenset[str]


def landings_of(db: Database, s: Submission) -> tuple[list[Landed], list[Landed]]:
    """Those of its own branch; and those with any of the same commit, under whatever name."""
    own = store.of_branch(db, s.target, s.branch, _MOST_LANDINGS)
    same = filter(None, map(Landed.of, store.of_commits(db, s.target, [s.commit])))
    return own, sorted({*own, *same})


class Reverts:
    """For one submission on one commit of the target. `landings` come oldest first."""

    def __init__(
        self, repo: Repository, tip: Tip, onto: str, s: Submission, landings: Sequence[Landed]
    ) -> None:
        self._repo, self._tip, self._onto, self._submission = repo, tip, onto, s
        self._landings = _held(repo, onto, s.commit, landings) if landings else []

    def restore(self) -> Restored | None:
        """Raises SentBack if that would take a conflict to be resolved."""
        if not (self._landings and (later := self._later())):
            return None
        tree, restored = self._reapply(self._landings, later)
        if not isinstance(tree, Conflict):
            return self._restored(tree, restored)
        # A landing that brought earlier ones back holds their work too, so try without those.
        for count in range(1, len(self._landings)):
            other, fewer = self._reapply(self._landings[count:], later)
            if fewer and not isinstance(other, Conflict):
                left_out = self._landings[:count]
                if not any(self._is_undone(each, other) for each in left_out if each in restored):
                    return self._restored(other, fewer)
        raise self._by_hand(
            sorted({*restored, *self._landings[self._landings.index(restored[-1]) :]}), tree
        )

    def require_present(self) -> None:
        """For a submission that adds nothing. Raises SentBack if its work is not on the target."""
        if not self._landings:
            return
        ours, theirs = (trees.tree_of(self._repo, c) for c in (self._submission.commit, self._onto))
        _, reverted = self._reapply(self._landings, self._later())
        reverted = reverted or [
            each
            for each in self._landings
            if self._is_undone(each, theirs) and not self._is_undone(each, ours)
        ]
        if reverted:
            raise self._by_hand(reverted, None)

    def _reapply(
        self, landings: list[Landed], later: list[_Later]
    ) -> tuple[str | Conflict, list[Landed]]:
        tree, restored = trees.tree_of(self._repo, self._onto), []
        for landed in landings:
            if self._was_reverted(landed, later, tree):
                after = patches.apply(self._repo, tree, landed.before, landed.after)
                restored += [landed] * (after != tree)
                if isinstance(after, Conflict):
                    return after, restored
                tree = after
        return tree, restored

    def _was_reverted(self, landed: Landed, later: list[_Later], tree: str) -> bool:
        """By a commit that says so, or by any change that leaves nothing of it."""
        paths = {change.path for change in trees.changes(self._repo, landed.before, landed.after)}
        touching = [commit for commit in later if not paths.isdisjoint(commit.paths)]
        named = tuple(id for c in _standing(later) if paths & c.paths for id in c.reverts)
        ours = trees.beyond(self._repo, [landed.after], [landed.before]) if named else ()
        if any(id.startswith(named) for id in ours):
            return True
        if not (touching and paths <= set().union(*(commit.paths for commit in touching))):
            return False
        # Later work on the same lines hides the answer, so go back to where it can still be seen.
        alike = [commit.id for commit in touching if commit.paths == paths][:_MOST_LOOKALIKES]
        for state in chain([tree], (trees.tree_of(self._repo, commit) for commit in alike)):
            if patches.has(self._repo, state, landed.before, landed.after):
                return False
            if self._is_undone(landed, state):
                break
        else:
            return False
        seen = (trees.tree_of(self._repo, commit) for commit in self._seen(landed))
        return not any(self._is_undone(landed, state) for state in seen)

    def _seen(self, landed: Landed) -> Iterator[str]:
        """The commits of the target since that landing which the branch has merged, or made."""
        yield self._landings[-1].after
        base = trees.merge_base(self._repo, self._onto, self._submission.commit)
        if base and is_ancestor(self._repo.common_dir, landed.after, base):
            yield base

    def _is_undone(self, landed: Landed, tree: str) -> bool:
        return patches.has(self._repo, tree, landed.after, landed.before)

    def _later(self) -> list[_Later]:
        """Newest first. A revert from before the branch's last landing was settled by that."""
        listed = trees.log(
            self._repo, self._onto, [self._submission.commit, self._landings[-1].after]
        )
        return [
            _Later(id, re.findall(r"(?i)\breverts commit ([0-9a-f]{7,})", message), paths)
            for id, message, paths in listed
        ]

    def _restored(self, tree: str, landings: list[Landed]) -> Restored | None:
        if not landings:
            return None
        return Restored(tree, tuple(each.number for each in landings), landings[0].after)

    def _by_hand(self, landings: list[Landed], conflict: Conflict | None) -> SentBack:
        s, target = self._submission, one_line(self._tip.target)
        numbers = listing([f"#{each.number}" for each in landings], 10)
        if conflict:
            paths = listing([one_line(path) for path in conflict.paths], 5)
            why = f"and bringing it back conflicts with later work in {paths}"
        else:
            why = f"and {one_line(s.branch)} adds nothing else"
        fresh = f"{s.branch}-again"
        steps = [["switch", "--no-track", "-c", fresh, s.target_ref]]
        for landed in landings:
            span = f"{landed.before[:12]}..{landed.after[:12]}"
            steps.append(["cherry-pick", "-m", "1", "--first-parent", span])
        newer = [s.commit, f"^{self._landings[-1].commit}", f"^{self._tip.commit}"]
        if call(self._repo.common_dir, "rev-list", "--no-merges", "--ignore-missing", *newer).out:
            steps.append(["cherry-pick", "--no-merges", *(name[:13] for name in newer)])
        return SentBack(
            "reverted",
            f"the work of {numbers} was reverted on {target}, {why}. If it is to come back, put it"
            " on a new branch, and resolve any conflict before the next step",
            [*(shlex.join(["git", *step]) for step in steps), s._replace(branch=fresh).command],
        )


def _held(repo: Repository, onto: str, commit: str, landings: Sequence[Landed]) -> list[Landed]:
    """Those that are part of the target's history, and whose work the branch was built on."""
    ids = trees.existing(repo, [id for each in landings for id in (each.commit, each.after)])
    on_target, in_branch = (ids.difference(trees.beyond(repo, ids, [c])) for c in (onto, commit))
    return [e for e in landings if e.after in on_target and in_branch & {e.commit, e.after}]


def _standing(later: list[_Later]) -> Iterator[_Later]:
    """The reverts that have not been reverted in their turn."""
    undone: tuple[str, ...] = ()
    for commit in later:
        if commit.reverts and not commit.id.startswith(undone):
            undone += tuple(commit.reverts)
            yield commit
