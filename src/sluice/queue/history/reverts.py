"""Brings a branch's reverted landings back when that branch is submitted again.

Git takes their commits for merged, so a merge alone would leave the work out.
"""

import functools
import re
from collections.abc import Iterator, Sequence

from sluice.git import patches, reflog, trees
from sluice.git.combine import Restored
from sluice.git.merging import MergeConflict
from sluice.git.process import is_ancestor
from sluice.git.repository import Repository
from sluice.git.trees import LogEntry
from sluice.model.errors import SentBack
from sluice.model.records import Submission
from sluice.model.text import listing, one_line
from sluice.queue.history import fix_commands
from sluice.store import landings as store
from sluice.store.database import Database
from sluice.store.landings import PastLanding

_MAX_LANDINGS = 20
_MAX_COMPARED = 50


def landings_of(
    repo: Repository, db: Database, s: Submission
) -> tuple[list[PastLanding], list[PastLanding]]:
    """Its branch's latest landings; and those plus any of the same commit from other branches."""
    names = {s.branch, *reflog.former_names(repo, s.branch)}
    found = (e for name in names for e in store.of_branch(db, s.target, name, _MAX_LANDINGS))
    own = sorted(found)[-_MAX_LANDINGS:]
    same = filter(None, map(PastLanding.of, store.of_commits(db, s.target, [s.commit])))
    return own, sorted({*own, *same})


class Reverts:
    """The reverted landings of one submission, as of one commit of the target.

    `landings` come oldest first. `recent` are those of any branch, newest first.
    """

    def __init__(
        self,
        repo: Repository,
        onto: str,
        s: Submission,
        landings: Sequence[PastLanding],
        recent: Sequence[PastLanding] = (),
    ) -> None:
        self._repo, self._onto, self._submission, self._recent = repo, onto, s, recent
        held = _held(repo, s.commit, landings, recent) if landings else {}
        self._landings = list(held.values())
        # A revert from before the branch's last landing was dealt with by that landing.
        later = list(trees.log(repo, onto, max(held).after)) if held else []
        found = ((part, _revert_of(repo, whole, later)) for whole, part in held.items())
        self._reverted = {landed: revert for landed, revert in found if revert}
        self.merged = [
            e for e, r in self._reverted.items() if is_ancestor(repo.common_dir, r.id, s.commit)
        ]
        """Those whose revert the branch has merged, and so has accepted."""

    def restore(self) -> Restored | None:
        """Raises SentBack if that may not be meant, or meets a conflict."""
        wanted = [landed for landed in self._reverted if landed not in self.merged]
        submitted = self._submission.submitted
        if late := [e for e in wanted if self._reverted[e].author_date > submitted]:
            message = f"{_numbers(late)} was reverted after this was submitted, and stays out."
            raise SentBack("reverted", f"{message} Submit again to bring it back with the rest")
        if not wanted:
            return None
        # A landing that brought earlier ones back holds their work too, so also try without those.
        for count in range(len(wanted)):
            tree, restored = self._reapply(wanted[count:])
            if isinstance(tree, str) and not any(self._is_undone(e, tree) for e in wanted[:count]):
                numbers = tuple(each.number for each in restored)
                return Restored(tree, numbers, restored[0].after) if restored else None
        conflict = tree if isinstance(tree, MergeConflict) else MergeConflict(())
        raise self.in_conflict(conflict, wanted)

    def require_present(self) -> None:
        """For a submission that adds nothing. Raises SentBack if its work is not on the target.

        One of the recent landings may have carried it in.
        """
        repo, s = self._repo, self._submission
        if not (landings := self._landings or _carried_by(repo, s.commit, self._recent)):
            return
        ours, theirs = trees.tree_of(repo, s.commit), trees.tree_of(repo, self._onto)
        missing = [e for e in self._reverted if not patches.has(repo, theirs, e.before, e.after)]
        missing = missing or [
            e for e in landings if self._is_undone(e, theirs) and not self._is_undone(e, ours)
        ]
        if missing:
            raise self._refusal(missing, f"{one_line(s.branch)} adds nothing else")

    def in_conflict(
        self, conflict: MergeConflict, landings: Sequence[PastLanding] = ()
    ) -> SentBack:
        """Merging the target, the usual fix for a conflict, would accept the revert."""
        paths = listing([one_line(path) for path in conflict.paths], 5)
        why = f"bringing it back conflicts with later work{f' in {paths}' if paths else ''}"
        return self._refusal(landings or list(self._reverted), why)

    def _reapply(
        self, landings: list[PastLanding]
    ) -> tuple[str | MergeConflict, list[PastLanding]]:
        tree, restored = trees.tree_of(self._repo, self._onto), list[PastLanding]()
        for landed in landings:
            after = patches.apply(self._repo, tree, landed.before, landed.after)
            if isinstance(after, MergeConflict):
                return after, restored
            if after != tree:
                restored.append(landed)
            tree = after
        return tree, restored

    def _is_undone(self, landed: PastLanding, tree: str) -> bool:
        return patches.has(self._repo, tree, landed.after, landed.before)

    def _refusal(self, landings: Sequence[PastLanding], why: str) -> SentBack:
        repo, s = self._repo, self._submission
        landed = [each.commit for each in (*self._landings, *landings)]
        picks = [
            ["-m", "1", "--first-parent", f"{e.before[:12]}..{e.after[:12]}"] for e in landings
        ]
        if newer := trees.non_merges(repo, s.commit, [self._onto, *landed]):
            picks.append([commit[:12] for commit in newer])
        return SentBack(
            "reverted",
            f"the work of {_numbers(landings)} was reverted on {one_line(s.target)}, and {why}. If"
            " it is to come back, put it on a new branch, and resolve any conflict before the next"
            " step",
            fix_commands.cherry_pick(repo, s, self._onto, picks),
        )


def _held(
    repo: Repository, commit: str, landings: Sequence[PastLanding], recent: Sequence[PastLanding]
) -> dict[PastLanding, PastLanding]:
    """The landings that the branch builds on, each mapped to the part of it that the branch has."""
    ids = trees.existing(repo, [id for e in landings for id in (e.commit, e.before, e.after)])
    in_branch = ids.difference(trees.beyond(repo, ids, [commit]))
    held = {}
    for e in (each for each in landings if ids >= {each.before, each.after}):
        if in_branch & {e.commit, e.after}:
            held[e] = e
        elif e.commit in ids and (kept := trees.merge_base(repo, e.commit, commit)):
            # Its last commits were amended or dropped. Its first may have been squashed before.
            earlier = trees.existing(repo, (r.commit for r in recent if r.number < e.number))
            if (base := trees.merge_base(repo, kept, e.before, *earlier)) and base != kept:
                held[e] = PastLanding(e.number, kept, base, kept)
    return held


def _carried_by(repo: Repository, commit: str, recent: Sequence[PastLanding]) -> list[PastLanding]:
    """Its part of the landing of a branch that was stacked on it, if there was one."""
    tips, options = [each.commit for each in recent], ("--ignore-missing", "--ancestry-path")
    above = set(trees.rev_list(repo, tips, [commit], *options)) if recent else ()
    first = next((each for each in reversed(recent) if each.commit in above), None)
    if first and (base := trees.merge_base(repo, first.before, commit)) and base != commit:
        return [PastLanding(first.number, commit, base, commit)]
    return []


def _revert_of(repo: Repository, landed: PastLanding, later: list[LogEntry]) -> LogEntry | None:
    """A commit that says it reverts any of the landing, or makes exactly the inverse change.

    `later` comes newest first. An edit that goes further, such as moving its lines, is no revert.
    """
    paths = _paths(repo, landed) if later else frozenset()
    active, budget = set(_active_reverts(later)), _MAX_COMPARED
    for commit in (each for each in later if paths & each.paths):
        if commit in active and _names_part_of(repo, commit, landed):
            return commit
        if paths <= commit.paths and (budget := budget - 1) >= 0:
            only = paths if paths < commit.paths else ()
            patch = trees.diff_id(repo, f"{commit.id}^", commit.id, only)
            if patch == _patch(repo, landed.after, landed.before):
                return commit
            if patch == _patch(repo, landed.before, landed.after):
                break  # it has been put back by hand
    return None


def _active_reverts(later: list[LogEntry]) -> Iterator[LogEntry]:
    """The reverts that have not been reverted themselves."""
    undone: tuple[str, ...] = ()
    for commit in later:
        if (named := _reverted_ids(commit)) and not commit.id.startswith(undone):
            undone += named
            yield commit


def _reverted_ids(commit: LogEntry) -> tuple[str, ...]:
    """The commits that it says it reverts, perhaps abbreviated."""
    return tuple(re.findall(r"(?i)\breverts commit ([0-9a-f]{7,})", commit.message))


def _names_part_of(repo: Repository, revert: LogEntry, landed: PastLanding) -> bool:
    """Whether `revert` names one of its commits, by its id as landed or after a rebase."""
    ids = patches.copied(repo, [landed.after], revert.id, landed.before)
    ids.update(trees.beyond(repo, [landed.after, landed.commit], [landed.before]))
    return any(id.startswith(_reverted_ids(revert)) for id in ids)


@functools.lru_cache(maxsize=256)
def _paths(repo: Repository, landed: PastLanding) -> frozenset[str]:
    return frozenset(change.path for change in trees.changes(repo, landed.before, landed.after))


_patch = functools.lru_cache(maxsize=256)(trees.diff_id)


def _numbers(landings: Sequence[PastLanding]) -> str:
    return listing([f"#{each.number}" for each in landings], 10)
