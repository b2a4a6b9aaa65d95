"""All that building a target's combinations asks of git."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from sluice.config.policy import Policy
from sluice.git import commits, targets, trees
from sluice.git.combine import Combined, MergeConflict, combine
from sluice.git.process import GitError
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.model.text import one_line
from sluice.queue.history import past, reverts, taken_out
from sluice.queue.history.combining import MergeInputs
from sluice.queue.rounds.background import Background
from sluice.store import landings, submissions
from sluice.store.database import Database

if TYPE_CHECKING:
    from sluice.queue.rounds.inputs import Inputs

_NUMBER_TRAILER = "Sluice-Submission"


class Merger:
    def __init__(self, repo: Repository, db: Database, background: Background) -> None:
        self._repo, self._db, self._background = repo, db, background
        self._inputs: Inputs | None = None
        self._policy_id: str | None = None
        self._past = past.Past([])
        self._all_merged: bool | None = None
        self._withdrawal: float | None = None
        self._checked: dict[int, object] = {}

    def move_to(self, tip: Tip) -> None:
        self._tip, policy = tip, tip.policy
        self._past = past.read(self._repo, self._db, tip, self._past)
        if tip.policy_id != self._policy_id:
            self._inputs, self._all_merged, self._policy_id = None, None, tip.policy_id
            if isinstance(policy, Policy) and any(task.paths for task in policy.tasks.values()):
                from sluice.queue.rounds.inputs import Inputs

                self._inputs = Inputs(self._repo, self._db, tip.target, policy, tip.policy_id)
        if self._inputs:
            self._inputs.move_to(tip.commit)

    def note_withdrawal(self, when: float | None) -> None:
        """The latest since the oldest in the queue was submitted."""
        self._withdrawal = when

    def check_history(self, s: Submission) -> None:
        """What `submit` checked may have changed since. Raises SentBack or InProgress."""
        state = (
            self._past.removed,
            self._withdrawal,
            taken_out.upstream_of(self._repo, self._tip),
        )
        if any(state) and not s.is_check and self._checked.get(s.number) != state:
            key, branch = (s.number, "history", self._tip.commit), self._branch(s)
            before = taken_out.once_held(self._repo, self._db, self._tip, s.branch, branch.own)
            branch = branch._replace(once_held=before)
            self._background.run(key, "reading the history", lambda _: taken_out.check(branch))
            self._checked[s.number] = state

    def merge(self, onto: str, ahead: Sequence[int], s: Submission) -> Combined | MergeConflict:
        """`ahead` are the submissions in `onto` that have not landed. Raises InProgress, or
        SentBack if reverted work of its own cannot be brought back."""
        repo, db, method = self._repo, self._db, self._tip.settings.land
        branch = None if method == "merge" and self._was_all_merged() else self._branch(s)
        queued = [other.commit for other in submissions.among(db, ahead).values()] if branch else []
        its_own, alike = reverts.landings_of(repo, db, s)
        trailers = {"Sluice-Branch": s.branch, "Sluice-Commit": s.commit, "Sluice-Agent": s.agent}
        if not s.is_check:
            trailers = {_NUMBER_TRAILER: str(s.number), **trailers}
        if s.new_policy:
            trailers["Sluice-New-Policy"] = "not tested under the old policy"
        title = f"Merge {one_line(s.branch)} into {one_line(s.target)}"

        recent = self._past.landings
        inputs = MergeInputs(repo, onto, s, method, branch, queued, its_own, alike, recent)
        return self._background.run(
            (s.number, "merge", onto),
            f"merging {one_line(s.branch)}",
            partial(inputs.place, title, trailers),
        )

    def can_merge(self) -> bool:
        """Whether git can merge anything at all here. On a full disk it cannot."""
        tip = self._tip.commit
        try:
            empty = commits.scaffold(self._repo, self.tree_of(tip), [tip], os.urandom(8).hex())
            combine(self._repo, tip, empty, "merge", "A trial merge", {})
        except (GitError, OSError):
            return False
        return True

    def tree_of(self, commit: str) -> str:
        return trees.tree_of(self._repo, commit)

    def policy_id(self, commit: str) -> str:
        return targets.policy_id_at(self._repo, commit)

    def proposed_policy(self, commit: str, branch: str) -> Policy | SluiceError:
        return targets.proposed_policy(self._repo, commit, branch, self._tip.target)

    def input_keys(self, commit: str) -> Mapping[str, str]:
        return self._inputs.keys(commit, self._tip.commit) if self._inputs else {}

    def diff_id(self, number: int, old: str, new: str) -> str:
        """Raises InProgress."""
        return self._background.run(
            (number, "diff", new),
            "reading a large diff",
            lambda _: trees.diff_id(self._repo, old, new),
        )

    def authors(
        self, s: Submission, paths: Sequence[str], since: str, until: str
    ) -> tuple[int, ...]:
        """The submissions between two commits that changed `paths`, less those whose work `s`
        has: its branch's own, and any whose commit it holds."""
        values = trees.trailers(self._repo, _NUMBER_TRAILER, since, until, paths)
        numbers = {int(v) for v in values if v.isascii() and v.isdigit()}
        known = submissions.among(self._db, [n for n in numbers if n < 2**31]).values()
        present = trees.existing(self._repo, [other.commit for other in known])
        held = present.difference(trees.beyond(self._repo, present, [s.commit]))
        own = {
            other.number
            for other in known
            # On a shared queue, two clones may each have a branch of this name.
            if other.commit in held
            or (other.branch == s.branch and (other.host_id == s.host_id or not self._db.shared))
        }
        return tuple(sorted(numbers - own))

    def _was_all_merged(self) -> bool:
        """Not if an earlier policy squashed or rebased, or the target has been rewritten."""
        if self._all_merged is None:
            landed = [each.commit for each in self._past.landings]
            self._all_merged = not (landed and trees.beyond(self._repo, landed, [self._tip.commit]))
        return self._all_merged and not self._past.removed

    def _branch(self, s: Submission) -> taken_out.BranchHistory:
        own = trees.own_commits(self._repo, s.commit, self._tip.commit)
        held = landings.of_commits(self._db, s.target, own)
        return taken_out.BranchHistory(self._repo, self._tip, self._past, s, own, held)
