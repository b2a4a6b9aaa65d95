"""What the planner is told, and what it may ask for. Times are seconds on one steady clock."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Members = tuple[int, ...]
"""Submission numbers in the order that they are merged. Empty for a tip by itself."""


class Combination(NamedTuple):
    """A tip of the target with submissions merged on top.

    A landed prefix moves from `members` into `base`, so results outlive a landing. Members may
    include submissions that have since left the queue unlanded.
    """

    base: str
    members: Members


class Entry(NamedTuple):
    """A submission in the queue."""

    number: int
    submitted: float
    after: int | None = None
    """A submission ahead that it is stacked on. No combination may hold it without that one."""
    former_tips: frozenset[str] = frozenset()
    """Earlier tips on which its failure still counts: only those behind it have landed since."""


class Task(NamedTuple):
    """What the policy and history say of a task."""

    length: float | None = None
    """Its usual length; None with no history."""
    failure_rate: float | None = None
    """The chance that one submission breaks it; None with no history."""
    needs: tuple[str, ...] = ()
    """Tasks that run first whenever it does, passed before or not."""
    flaky: bool = False
    sharing: Literal["unknown", "safe", "collides"] = "unknown"
    """Whether two overlapping runs of it have both passed, or it has passed only when alone."""


class Result(NamedTuple):
    """How one task ended on one combination."""

    combination: Combination
    task: str
    passed: bool
    started: float
    """Zero for a replayed pass, which says nothing of the machine's health today."""
    ended: float
    overlapped: bool = False
    run: int = 0


class Going(NamedTuple):
    """A run that has not ended. Tasks that it has finished are already among the results."""

    run: int
    combination: Combination
    tasks: tuple[str, ...] | None
    """Those it has yet to finish, in order; None while its plan is unknown."""
    started: float
    task_started: float
    """When it last finished a task, or else when it started."""
    alone: bool = False


class Facts(NamedTuple):
    now: float
    tip: str
    queue: Sequence[Entry]
    """In queue order. All of them merge cleanly in that order."""
    tasks: Mapping[str, Task]
    """Every task known of, in the policy's order. Plans and results may name others."""
    plans: Mapping[Combination, frozenset[str]]
    """The tasks that a combination must pass, where known. Without a plan it cannot land."""
    results: Sequence[Result]
    """Oldest first."""
    going: Sequence[Going]
    slots: int
    """How many runs may be going once the actions are carried out."""
    batch: int = 64
    jobs: int = 1
    """Tasks at once inside one run."""
    unbuildable: frozenset[Members] = frozenset()
    """Members that do not merge on the tip; nor does anything that starts with them."""


class Land(NamedTuple):
    members: Members


class Blame(NamedTuple):
    number: int
    cause: Literal["submission", "target"]
    failure: Result
    control: Result
    """The pass without it since the failure; or, if the target is the cause, the tip's failure."""


class Start(NamedTuple):
    """Run `tasks`, and what they need, on the tip with `members` merged."""

    members: Members
    tasks: tuple[str, ...]
    """In the order to start them."""
    purpose: Literal["gate", "probe", "repeat", "control"]
    """A gate runs all that its plan still lacks, and `tasks` only orders that. The others run
    just `tasks`; a repeat and a control run them afresh even where a pass could be replayed."""
    alone: bool = False
    """No other run may overlap it."""


class Cancel(NamedTuple):
    run: int


Action = Land | Blame | Start | Cancel
