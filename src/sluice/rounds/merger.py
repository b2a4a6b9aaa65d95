"""All that building a target's combinations asks of git."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from sluice import targets
from sluice.errors import SluiceError
from sluice.git import commits, trees
from sluice.git.combine import Combined, Conflict, combine
from sluice.git.process import GitError
from sluice.git.repository import Repository
from sluice.policy import Policy
from sluice.rounds.background import Background
from sluice.store import submissions
from sluice.store.database import Database
from sluice.store.records import Submission
from sluice.targets import Tip
from sluice.text import one_line

if TYPE_CHECKING:
    from sluice.rounds.inputs import Inputs

_NUMBER_TRAILER = "Sluice-Submission"


class Merger:
    def __init__(self, repo: Repository, db: Database, background: Background) -> None:
        self._repo, self._db, self._background = repo, db, background
        self._inputs: Inputs | None = None
        self._policy_id: str | None = None

    def move_to(self, tip: Tip) -> None:
        self._tip, policy = tip, tip.policy
        if tip.policy_id != self._policy_id:
            self._inputs, self._policy_id = None, tip.policy_id
            if isinstance(policy, Policy) and any(task.paths for task in policy.tasks.values()):
                from sluice.rounds.inputs import Inputs

                self._inputs = Inputs(self._repo, self._db, tip.target, policy, tip.policy_id)
        if self._inputs:
            self._inputs.move_to(tip.commit)

    def merge(self, onto: str, ahead: Sequence[int], s: Submission) -> Combined | Conflict:
        """`ahead` are the submissions in `onto` that have not landed. Raises InProgress."""
        repo, method, stacked_on = self._repo, self._tip.settings.land, None
        if method != "merge" and (stacked_on := self._stacked_on(ahead, s)) == s.commit:
            return Combined(onto, self.tree_of(onto))
        trailers = {"Sluice-Branch": s.branch, "Sluice-Commit": s.commit, "Sluice-Agent": s.agent}
        if not s.is_check:
            trailers = {_NUMBER_TRAILER: str(s.number), **trailers}
        if s.new_policy:
            trailers["Sluice-New-Policy"] = "not tested under the old policy"
        title = f"Merge {one_line(s.branch)} into {one_line(s.target)}"
        return self._background.run(
            (s.number, "merge", onto),
            f"merging {one_line(s.branch)}",
            lambda stop: combine(repo, onto, s.commit, method, title, trailers, stacked_on, stop),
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

    def brought(self, commit: str, branch: str) -> Policy | SluiceError:
        return targets.brought(self._repo, commit, branch, self._tip.target)

    def input_keys(self, commit: str) -> Mapping[str, str]:
        return self._inputs.keys(commit, self._tip.commit) if self._inputs else {}

    def diff_id(self, number: int, old: str, new: str) -> str:
        """Raises InProgress."""
        return self._background.run(
            (number, "diff", new),
            "reading a large diff",
            lambda _: trees.diff_id(self._repo, old, new),
        )

    def authors(self, paths: Sequence[str], since: str, until: str) -> tuple[int, ...]:
        """The submissions between two commits that changed `paths`."""
        values = trees.trailers(self._repo, _NUMBER_TRAILER, since, until, paths)
        return tuple(sorted({int(v) for v in values if v.isascii() and v.isdigit()}))

    def _stacked_on(self, numbers: Sequence[int], submission: Submission) -> str | None:
        """The newest of its commits whose work is there already, though squashed or rebased.

        Git cannot tell: it would take a file that the branch added and then removed for unchanged.
        """
        db, repo, target = self._db, self._repo, submission.target
        ahead = submissions.among(db, numbers)
        lately = submissions.landed_since(db, target, submission.submitted)
        if lately and not self._is_in_tip(max(lately, key=lambda s: s.ended or 0)):
            lately = []
        carriers = [s.commit for s in (*ahead.values(), *lately)]
        if carriers and not trees.beyond(repo, submission.commit, carriers, most=1):
            return submission.commit
        own = trees.beyond(repo, submission.commit, [self._tip.commit])
        for other in submissions.of_commits(db, target, own):
            if other.number in ahead or self._is_in_tip(other):
                return other.commit
        return None

    def _is_in_tip(self, submission: Submission) -> bool:
        landed_as = submission.landed_as if submission.landed_on else None
        return bool(landed_as and trees.contains(self._repo, self._tip.commit, landed_as))
