"""The facts that go into `plan`, and the actions that come out. Times are in seconds."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from sluice.model.graphs import SETUP as SETUP
from sluice.model.results import TaskResult
from sluice.model.runs import Hang

Members = tuple[int, ...]
"""Submission numbers in the order that they are merged. Empty for a tip by itself."""
PolicyVersion = Literal["old", "new"]
"""The target's policy, or the one that a submission brings."""
Purpose = Literal["gate", "probe", "repeat", "control"]
Cause = Literal["submission", "target", "setup", "flaky"]
RunState = Literal["waiting", "going", "finished", "timeout", "cancelled", "lost"]


class Combination(NamedTuple):
    """A tip of the target with submissions merged on top, and the policy that it is tested under.

    A landed prefix moves from `members` into `base`, so results outlive a landing. Members may
    include submissions that have since left the queue.
    """

    base: str
    members: Members
    policy: PolicyVersion = "old"

    @property
    def key(self) -> tuple[Members, PolicyVersion]:
        """What is tested, on whichever tip."""
        return self.members, self.policy


class LandingStep(NamedTuple):
    """One step of the target, from `onto` to `commit`."""

    number: int
    onto: str
    commit: str


class Strike(NamedTuple):
    """How often one submission failed a task. Later submissions of the same diff inherit it."""

    number: int
    task: str
    policy: PolicyVersion
    failures: int
    blamed: bool = False


class Entry(NamedTuple):
    """A submission in the queue."""

    number: int
    submitted: float
    parents: tuple[int, ...] = ()
    """The submissions that it is stacked on. It is never tested without them."""
    former_tips: frozenset[str] = frozenset()
    """Earlier tips on which its failure still counts: only those behind it have landed since."""
    policies: tuple[PolicyVersion, ...] = ("old",)
    strikes: tuple[Strike, ...] = ()
    """Its own, and those of earlier submissions with the same diff."""

    @property
    def brings_policy(self) -> bool:
        return "new" in self.policies


class Sharing(NamedTuple):
    """How a task has fared beside other runs on one host."""

    safe: bool = False
    """Two runs of it at the same time have both passed."""
    collisions: int = 0
    """Blameless failures beside another run, since two runs last passed together."""
    latest: float = 0.0
    """When the last collision was found."""


class FlakeRecord(NamedTuple):
    """A task's recent results on sound trees."""

    passes: int = 0
    flakes: int = 0
    overlapped: int = 0
    """How many of the flakes happened beside another run."""


class TaskProfile(NamedTuple):
    """What the policy and history say of a task."""

    length: float | None = None
    """Its usual length; None with no history."""
    failure_rate: float | None = None
    """The chance that one submission breaks it; None with no history."""
    needs: tuple[str, ...] = ()
    """Tasks that run first whenever it does, passed before or not."""
    after: tuple[str, ...] = ()
    flaky: bool = False
    """The policy gives it one more try."""
    recent: Sequence[float] = ()
    """The lengths of its latest passes, oldest first."""
    record: FlakeRecord = FlakeRecord()
    sharing: Mapping[str, Sharing] = {}
    """By host."""


class RunFacts(NamedTuple):
    id: int
    combination: Combination
    purpose: Purpose
    tasks: tuple[str, ...] | None
    """What it was to execute after `setup`, in order; None until a task runner has planned."""
    started: float
    """The current time, if it has yet to start."""
    state: RunState
    host: str = ""
    alone: bool = False
    assigned: float = 0.0
    ended: float | None = None
    reason: str = ""
    """Why it was lost."""
    hang: Hang | None = None


class Observation(NamedTuple):
    """A task's result, seen together with its run."""

    run: RunFacts
    report: TaskResult
    ended: float
    """When the store learnt of it. Some runners report only at the end of a run."""
    overlapped: bool = False
    """Another run was going on the host."""
    is_hang: bool = False
    """The task is still running, far past its usual length. This never blames anyone."""

    @property
    def task(self) -> str:
        return self.report.task

    @property
    def passed(self) -> bool:
        return self.report.state != "failed"

    @property
    def replayed(self) -> bool:
        return self.report.state in ("replayed", "absent")

    @property
    def combination(self) -> Combination:
        return self.run.combination

    @property
    def members(self) -> Members:
        return self.run.combination.members

    @property
    def base(self) -> str:
        return self.run.combination.base

    @property
    def host(self) -> str:
        return self.run.host

    @property
    def limit(self) -> Literal["task", "run", "usual"] | None:
        """The time that it ran past: its own timeout, its run's, or its usual length."""
        if self.report.timed_out:
            return "run" if self.run.state == "timeout" else "task"
        return "usual" if self.is_hang else None


class ActiveRun(NamedTuple):
    """One of this queue's runs that has not ended. Its finished tasks are among the results."""

    run: RunFacts
    left: tuple[str, ...] | None
    """The tasks that it has yet to finish, in order; None while its plan is unknown."""
    progressed: float
    """When it last finished a task, or else when it started."""
    is_set_up: bool = True

    @property
    def combination(self) -> Combination:
        return self.run.combination

    @property
    def members(self) -> Members:
        return self.run.combination.members


class Facts(NamedTuple):
    now: float
    tip: str
    queue: Sequence[Entry]
    """In queue order. Those that keep the policy merge cleanly in that order."""
    checks: Sequence[str]
    """The tasks of the target's policy, in its order, as far as they are known."""
    tasks: Mapping[str, TaskProfile]
    """By name, with `setup` and the tasks of new policies. Results may name others."""
    plans: Mapping[Combination, frozenset[str]]
    """The tasks that a combination must pass, where known. Without a plan it cannot land."""
    results: Sequence[Observation]
    """Oldest first."""
    going: Sequence[ActiveRun]
    slots: int
    """How many runs may be going once the actions are carried out, not counting hung ones."""
    runs: Sequence[RunFacts] = ()
    """All of this queue's recent runs, ended or not, oldest first."""
    replays: Mapping[Combination, frozenset[str]] = {}
    """Tasks that have passed elsewhere on identical inputs."""
    landings: Sequence[LandingStep] = ()
    """The latest that led to the tip under its present policy, oldest first."""
    hosts: frozenset[str] = frozenset({""})
    """Those that offer slots."""
    rate_samples: int = 0
    """How many submissions the failure rates are based on."""
    parallel: int = 4
    """The policy's limit on runs at once."""
    batch: int = 64
    jobs: int = 1
    """Tasks at once inside one run."""
    tasks_declared: bool = True
    """The policy lists the tasks, so their needs are known and each is reported as it ends."""
    keeps_files: bool = False
    """The policy keeps files between runs. Gates get them, and controls do not."""
    unbuildable: frozenset[Members] = frozenset()
    """Members that do not merge on the tip; nor does anything that starts with them."""


class Land(NamedTuple):
    members: Members


class Blame(NamedTuple):
    """Fails a submission. `cause` says whose fault that is."""

    number: int
    cause: Cause
    """`setup`: the checks cannot start on the tip either. `flaky`: the task fails too often
    without the submission for anything to be told."""
    failure: Observation
    """The submission's own."""
    control: Observation | None
    """The tip's pass or failure. None where a new policy has nothing to be compared with."""
    failures: int
    tries: int


class GiveUp(NamedTuple):
    """Ends a submission whose runs give no verdict."""

    number: int
    why: str
    run: int


class Start(NamedTuple):
    """Run `tasks`, and what they need, with `members` merged on the tip."""

    members: Members
    tasks: tuple[str, ...]
    """In the order to start them."""
    purpose: Purpose
    """A gate whose plan is unknown runs whatever the task runner plans, less those `passed`."""
    policy: PolicyVersion = "old"
    alone: bool = False
    """No other run may overlap it."""
    hosts: frozenset[str] | None = None
    """Where it may run; None for anywhere."""
    former_tip: str | None = None
    """An earlier tip to merge onto instead."""
    passed: frozenset[str] = frozenset()
    fresh: bool = False
    """Execute the tasks even where a task runner could replay a pass."""


class Cancel(NamedTuple):
    run: int
    reason: str


class Flaked(NamedTuple):
    """This failure was nobody's fault."""

    failure: Observation
    collided: bool
    """Another run beside it may have been the cause."""


class PassedTogether(NamedTuple):
    """Two runs of a task overlapped and both passed, so its collisions so far were flakes."""

    host: str
    task: str
    is_safe: bool
    """They overlapped so fully that they would have collided over any shared resource."""


class SetHang(NamedTuple):
    run: int
    hang: Hang | None
    """None once the task has ended after all."""


Verdict = Land | Blame | GiveUp
Lesson = Flaked | PassedTogether | Strike | SetHang
"""Something to store before `plan` is called again."""
Action = Verdict | Lesson | Start | Cancel
