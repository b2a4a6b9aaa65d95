"""Builds combinations on one tip in memory, and works out what each must pass."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sluice.config.policy import Policy
from sluice.decide.lineup import Conflicts
from sluice.decide.model import PolicyVersion
from sluice.git.combine import MergeConflict
from sluice.git.targets import Tip
from sluice.model.errors import SluiceError
from sluice.model.records import Link, Submission
from sluice.model.runs import Run
from sluice.queue.keys import digest, task_key
from sluice.queue.rounds.background import InProgress
from sluice.queue.rounds.merger import Merger
from sluice.store import runs
from sluice.store.database import Database

_MOST_PATHS = 200


class Candidate(NamedTuple):
    """A commit that holds the tip with some submissions merged on top."""

    chain: tuple[Link, ...]
    commit: str
    parent: str = ""
    """The commit that the last submission was merged onto."""
    last: Submission | None = None


class Requirements(NamedTuple):
    """What a combination must pass under one policy."""

    key: str
    tasks: tuple[str, ...] | None
    """None until a task runner has planned it."""
    input_keys: Mapping[str, str]

    def key_of(self, task: str) -> str:
        return self.input_keys.get(task) or task_key(self.key, task)


class Builder:
    """Merges a submission onto a commit only once, since results belong to the merged commit."""

    def __init__(self, db: Database, merger: Merger, tip: Tip) -> None:
        self._db, self.merger = db, merger
        self._links: dict[tuple[str, int], str | MergeConflict] = {}
        self._diffs: dict[int, str] = {}
        self.merges = 0
        """How many merges git has made."""
        self._set_tip(tip)

    def move_to(self, tip: Tip) -> None:
        if tip.commit != self.tip.commit:
            self._keep_links_from(tip.commit)
            self._set_tip(tip)

    @property
    def bare_tip(self) -> Candidate:
        return Candidate((), self.tip.commit)

    def remember(self, past: Iterable[Run]) -> None:
        """Reuse the commits that runs have tested, which another driver may have built."""
        for run in past:
            onto = run.base
            for link in run.chain:
                self._links[onto, link.number] = link.commit
                onto = link.commit

    def extend(
        self, candidate: Candidate, submission: Submission
    ) -> Candidate | MergeConflict | None:
        """None if the submission adds nothing. Raises InProgress."""
        place = candidate.commit, submission.number
        if place not in self._links:
            merged = self.merger.merge(
                candidate.commit, [n for n, _ in candidate.chain], submission
            )
            self.merges += 1
            self._links[place] = merged if isinstance(merged, MergeConflict) else merged.commit
        if isinstance(commit := self._links[place], MergeConflict):
            return commit
        chain = (*candidate.chain, Link(submission.number, commit))
        return (
            None
            if commit == candidate.commit
            else Candidate(chain, commit, candidate.commit, submission)
        )

    def describe(self, conflict: MergeConflict, onto: Candidate, s: Submission) -> Conflicts:
        """The conflict's paths, and the submissions that changed them."""
        if (place := (onto.commit, s.number)) not in self._conflicts:
            paths, since = conflict.paths[:_MOST_PATHS], self.tip.commit if onto.chain else s.commit
            others = self.merger.authors(s, paths, since, onto.commit)
            self._conflicts[place] = Conflicts(paths, others)
        return self._conflicts[place]

    def build(self, members: Sequence[Submission], base: str | None = None) -> Candidate | None:
        candidate = Candidate((), base or self.tip.commit)
        for submission in members:
            if not isinstance(longer := self.extend(candidate, submission), Candidate):
                return None
            candidate = longer
        return candidate

    def policies(self, candidate: Candidate) -> tuple[PolicyVersion, ...]:
        """The policies that it must pass under."""
        if candidate.last is None or self.merger.policy_id(candidate.commit) == self.tip.policy_id:
            return ("old",)
        return ("new",) if candidate.last.new_policy else ("old", "new")

    def policy(self, candidate: Candidate, version: PolicyVersion) -> Policy:
        """Raises SluiceError if it cannot be used."""
        if version == "old" or candidate.last is None:
            return self.tip.require_policy()
        if candidate.commit not in self._proposed:
            self._proposed[candidate.commit] = self.merger.proposed_policy(
                candidate.commit, candidate.last.branch
            )
        if isinstance(proposed := self._proposed[candidate.commit], SluiceError):
            raise proposed
        return proposed

    def requirements(self, candidate: Candidate, version: PolicyVersion = "old") -> Requirements:
        found = self._requirements.get((candidate.commit, version)) or self._work_out(
            candidate, version
        )
        if found.tasks is None and candidate.last:
            found = found._replace(tasks=runs.planned_for(self._db, found.key))
        self._requirements[candidate.commit, version] = found
        return found

    def diff_id(self, number: int, candidate: Candidate | None) -> str:
        """Names what a submission changes, whichever commits bring it. `built` ends with it."""
        if number not in self._diffs:
            if candidate is None:
                raise InProgress("merging", 0.0)
            found = self.merger.diff_id(number, candidate.parent, candidate.commit)
            self._diffs[number] = digest(self.tip.target, found)
        return self._diffs[number]

    def _work_out(self, candidate: Candidate, version: PolicyVersion) -> Requirements:
        tip = self.tip
        if candidate.last is None:
            keys = self.merger.input_keys(candidate.commit)
            return Requirements(digest(tip.policy_id, candidate.commit), None, keys)
        tree = self.merger.tree_of(candidate.commit)
        # The parent stands for the submitted commits ahead, and is the same once they have landed.
        key = digest(tip.policy_id, candidate.parent, candidate.last.commit, tree)
        policy = self.policy(candidate, version)
        if version == "new":
            return Requirements(digest(key, version), tuple(policy.tasks) or None, {})
        if not policy.tasks:
            return Requirements(key, None, {})
        input_keys = self.merger.input_keys(candidate.commit)
        unchanged = input_keys.items() & self.requirements(self.bare_tip).input_keys.items()
        needed = policy.with_needs(policy.tasks.keys() - {task for task, _ in unchanged})
        return Requirements(key, tuple(task for task in policy.tasks if task in needed), input_keys)

    def _set_tip(self, tip: Tip) -> None:
        self.merger.move_to(tip)
        self.tip = tip
        self._requirements: dict[tuple[str, PolicyVersion], Requirements] = {}
        self._conflicts: dict[tuple[str, int], Conflicts] = {}
        self._proposed: dict[str, Policy | SluiceError] = {}

    def _keep_links_from(self, tip: str) -> None:
        reachable, kept = {tip}, {}
        for (onto, number), result in self._links.items():  # a link is made after the one under it
            if onto in reachable:
                kept[onto, number] = result
                if isinstance(result, str):
                    reachable.add(result)
        self._links = kept
