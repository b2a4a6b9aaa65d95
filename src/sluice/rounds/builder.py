"""Builds combinations on one tip in memory, and works out what each must pass."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sluice import targets
from sluice.git import trees
from sluice.git.combine import Combined, Conflict, combine
from sluice.git.repository import Repository
from sluice.policy import NEW_POLICY, Policy
from sluice.rounds.keys import digest, task_key
from sluice.store import runs, submissions
from sluice.store.database import Database
from sluice.store.records import Link, Run, Submission
from sluice.targets import Tip
from sluice.text import one_line

if TYPE_CHECKING:
    from sluice.rounds.inputs import Inputs

NUMBER_TRAILER = "Sluice-Submission"


class Built(NamedTuple):
    chain: tuple[Link, ...]
    commit: str
    parent: str = ""
    """The commit that the last submission was merged onto."""
    last: Submission | None = None


class Needs(NamedTuple):
    key: str
    tasks: tuple[str, ...] | None
    """All that it must pass. None until a task runner has planned it."""
    input_keys: Mapping[str, str]
    new_policy: bool

    def key_of(self, task: str) -> str:
        return self.input_keys.get(task) or task_key(self.key, task)


class Builder:
    """One submission on one commit always gives the same commit, so results find their way back."""

    def __init__(self, repo: Repository, db: Database, tip: Tip) -> None:
        self._repo, self._db = repo, db
        self._links: dict[tuple[str, int], str | Conflict] = {}
        self._trees: dict[str, str] = {}
        self._needs: dict[str, Needs] = {}
        self._inputs: Inputs | None = None
        self._set_tip(tip, new_policy=True)

    def move_to(self, tip: Tip) -> None:
        if tip.commit != self.tip.commit:
            self._keep_links_from(tip.commit)
            self._set_tip(tip, new_policy=tip.policy_id != self.tip.policy_id)

    @property
    def bare_tip(self) -> Built:
        return Built((), self.tip.commit)

    def remember(self, past: Iterable[Run]) -> None:
        """Take up the commits that runs have tested, which another driver may have built."""
        for run in past:
            onto = run.base
            for link in run.chain:
                self._links[onto, link.number] = link.commit
                onto = link.commit

    def extend(self, built: Built, submission: Submission) -> Built | Conflict | None:
        """None if the submission adds nothing."""
        place = built.commit, submission.number
        if place not in self._links:
            merged = self._merge(built, submission)
            self._links[place] = merged if isinstance(merged, Conflict) else merged.commit
            if isinstance(merged, Combined):
                self._trees[merged.commit] = merged.tree
        if isinstance(commit := self._links[place], Conflict):
            return commit
        chain = (*built.chain, Link(submission.number, commit))
        return None if commit == built.commit else Built(chain, commit, built.commit, submission)

    def build(self, members: Sequence[Submission]) -> Built | None:
        built = self.bare_tip
        for submission in members:
            if not isinstance(longer := self.extend(built, submission), Built):
                return None
            built = longer
        return built

    def changes_policy(self, built: Built) -> bool:
        return targets.policy_id_at(self._repo, built.commit) != self.tip.policy_id

    def needs(self, built: Built) -> Needs:
        needs = self._needs.get(built.commit) or self._work_out(built)
        if needs.tasks is None and built.last:
            planned = runs.planned_for(self._db, needs.key)
            if planned is not None:
                needs = needs._replace(tasks=planned + (NEW_POLICY,) * needs.new_policy)
        self._needs[built.commit] = needs
        return needs

    def _work_out(self, built: Built) -> Needs:
        tip = self.tip
        input_keys = self._inputs.keys(built.commit, tip.commit) if self._inputs else {}
        if built.last is None:
            return Needs(digest(tip.policy_id, tip.commit), None, input_keys, new_policy=False)
        tree = self._trees.get(built.commit) or trees.tree_of(self._repo, built.commit)
        # The parent stands for the submitted commits ahead, and is the same once they have landed.
        key = digest(tip.policy_id, built.parent, built.last.commit, tree)
        new_policy = self.changes_policy(built)
        if new_policy and built.last.new_policy:
            return Needs(key, (NEW_POLICY,), {}, new_policy)
        policy = tip.require_policy()
        if not policy.tasks:
            return Needs(key, None, {}, new_policy)
        unchanged = input_keys.items() & self.needs(self.bare_tip).input_keys.items()
        needed = policy.with_needs(policy.tasks.keys() - {task for task, _ in unchanged})
        tasks = tuple(task for task in policy.tasks if task in needed)
        return Needs(key, tasks + (NEW_POLICY,) * new_policy, input_keys, new_policy)

    def _merge(self, built: Built, submission: Submission) -> Combined | Conflict:
        s, onto, method, stacked_on = submission, built.commit, self.tip.settings.land, None
        if method != "merge" and (stacked_on := self._stacked_on(built, s)) == s.commit:
            return Combined(onto, trees.tree_of(self._repo, onto))
        trailers = {"Sluice-Branch": s.branch, "Sluice-Commit": s.commit, "Sluice-Agent": s.agent}
        if not s.is_check:
            trailers = {NUMBER_TRAILER: str(s.number), **trailers}
        if s.new_policy:
            trailers["Sluice-New-Policy"] = "not tested under the old policy"
        title = f"Merge {one_line(s.branch)} into {one_line(s.target)}"
        return combine(self._repo, onto, s.commit, method, title, trailers, stacked_on)

    def _stacked_on(self, built: Built, submission: Submission) -> str | None:
        """The newest of its commits whose work is in `built` already, though squashed or rebased.

        Git cannot tell: it would take a file that the branch added and then removed for unchanged.
        """
        db, repo, target = self._db, self._repo, submission.target
        ahead = submissions.among(db, [link.number for link in built.chain])
        lately = submissions.landed_since(db, target, submission.submitted)
        if lately and not self._is_in_tip(max(lately, key=lambda s: s.ended or 0)):
            lately = []
        carriers = [s.commit for s in (*ahead.values(), *lately)]
        if carriers and not trees.beyond(repo, submission.commit, carriers, most=1):
            return submission.commit
        own = trees.beyond(repo, submission.commit, [self.tip.commit])
        for other in submissions.of_commits(db, target, own):
            if other.number in ahead or self._is_in_tip(other):
                return other.commit
        return None

    def _is_in_tip(self, submission: Submission) -> bool:
        landed_as = submission.landed_as if submission.landed_on else None
        return bool(landed_as and trees.contains(self._repo, self.tip.commit, landed_as))

    def _set_tip(self, tip: Tip, new_policy: bool) -> None:
        self.tip, self._needs, policy = tip, {}, tip.policy
        if new_policy:
            self._inputs = None
            if isinstance(policy, Policy) and any(task.paths for task in policy.tasks.values()):
                from sluice.rounds.inputs import Inputs

                self._inputs = Inputs(self._repo, self._db, tip.target, policy, tip.policy_id)
        if self._inputs:
            self._inputs.move_to(tip.commit)

    def _keep_links_from(self, tip: str) -> None:
        reachable, kept = {tip}, {}
        for (onto, number), result in self._links.items():  # a link is made after the one under it
            if onto in reachable:
                kept[onto, number] = result
                if isinstance(result, str):
                    reachable.add(result)
        self._links = kept
        self._trees = {commit: tree for commit, tree in self._trees.items() if commit in reachable}
