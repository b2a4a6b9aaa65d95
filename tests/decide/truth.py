"""A simulated repository: what each change really does, and which trees are really broken."""

from dataclasses import dataclass
from functools import cache

from sluice.config import policy
from sluice.git.combine import Combined
from sluice.git.targets import Tip
from sluice.model.graphs import SETUP
from sluice.queue.rounds.background import InProgress
from sluice.queue.rounds.lander import Lander
from tests import policies

EXTRA = "extra"
"""The task that a change of policy may add."""


@dataclass(frozen=True)
class Check:
    length: float
    needs: tuple[str, ...] = ()
    flakes: float = 0.0
    """The chance that it fails on a sound tree."""
    collides: bool = False
    """It fails if another run on the host is in it too."""
    contends: bool = False
    """Runs on one host slow each other down in full."""
    uses_database: bool = False
    timeout: int | None = None


@dataclass(frozen=True)
class Change:
    breaks: str | None = None
    how: str = "fails"
    """Or `hangs`, or `is killed`."""
    chance: float = 1.0
    """That it breaks the task in any one run."""
    only_with: int | None = None
    """It breaks the task only in a tree that holds this other change too."""
    mends: int | None = None
    after: int | None = None
    skips: frozenset[str] = frozenset()
    """Tasks whose paths it does not touch."""
    policy: str | None = None
    """It changes the policy: by a `comment`, or by an `extra` task."""
    skips_old_policy: bool = False
    merge_secs: float = 0.0
    same_as: int | None = None
    """It is an earlier change, submitted again."""


class Truth:
    """Stands in for git, as the driver's `Merger` does for the real one."""

    def __init__(self, checks, settings, jobs, opaque, paths, now):
        self.checks, self.settings, self.jobs, self.opaque = checks, settings, jobs, opaque
        self.changes, self.trees, self.head = {}, {"tip0": frozenset()}, "tip0"
        self._paths, self._now, self._merging = paths, now, {}

    def commit(self, tree):
        self.trees[name := f"c{len(self.trees)}"] = tree
        return name

    def breakages(self, tree, task):
        changes = [(n, self.changes[n]) for n in self._faulty(task) if n in tree]
        mended = {self.changes[n].mends for n in tree} if changes else ()
        return [c for n, c in changes if n not in mended and c.only_with in (None, *tree)]

    def _faulty(self, task):
        return [number for number, change in self.changes.items() if change.breaks == task]

    def tasks(self, tree):
        """Those of the policy that the tree holds."""
        extra = any(self.changes[number].policy == EXTRA for number in tree)
        return [task for task in self.checks if task != SETUP and (extra or task != EXTRA)]

    def with_needs(self, tasks):
        return list(dict.fromkeys(t for task in tasks for t in (*self.checks[task].needs, task)))

    def inputs(self, tree, task):
        """The changes that count for a task."""
        if not self._paths:
            return tree
        reads = set(self.with_needs([task]))
        return frozenset(n for n in tree if not reads <= self.changes[n].skips)

    def needed(self, tree, base):
        return [t for t in self.tasks(base) if self.inputs(tree, t) != self.inputs(base, t)]

    def tip(self):
        return Tip(
            "main", self.head, None, self.policy_id(self.head), self.proposed_policy(self.head)
        )

    # What the driver asks

    def move_to(self, tip):
        pass

    def note_withdrawal(self, when):
        pass

    def check_history(self, submission):
        pass

    def merge(self, onto, ahead, submission):
        if secs := self.changes[submission.number].merge_secs:
            began = self._merging.setdefault((onto, submission.number), self._now())
            if self._now() < began + secs:
                raise InProgress("merging", self._now() - began)
        commit = self.commit(self.trees[onto] | {submission.number})
        return Combined(commit, self.tree_of(commit))

    def tree_of(self, commit):
        return str(sorted(self.trees[commit]))

    def policy_id(self, commit):
        return str(sorted(n for n in self.trees[commit] if self.changes[n].policy))

    def proposed_policy(self, commit, branch=None):
        tests = f"jobs = {self.jobs}\n" + 'runner = "moon"\n' * self.opaque
        tasks = {
            name: {"run": "true", "needs": list(self.checks[name].needs)}
            for name in self.tasks(self.trees[commit])
            if not self.opaque
        }
        text = policies.policy(tests, self.settings, **tasks)
        return _parse(f"{text}# {self.policy_id(commit)}")

    def input_keys(self, commit):
        if self.opaque or not self._paths:
            return {}
        tree, policy_id = self.trees[commit], self.policy_id(self.head)
        tasks = self.tasks(self.trees[self.head])
        return {task: f"{policy_id} {task} {sorted(self.inputs(tree, task))}" for task in tasks}

    def diff_id(self, number, old, new):
        return str(self.changes[number].same_as or number)


class SimulatedLander(Lander):
    """Stores and records a landing as the real one does."""

    def __init__(self, world, *arguments):
        super().__init__(*arguments)
        self._world = world

    def tip(self, fetched_after):
        return self._world.truth.tip()

    def hold_commits(self, tip, commits):
        return set()

    def share_commits(self, tip, commits):
        pass

    def _remark(self, link):
        return None

    def _finish(self, intent, move):
        self._world.land(intent)
        self._record(intent, landed=True)
        return True


@cache
def _parse(text):
    return policy.parse(text.encode())
