"""What a run is asked to do, and what it leaves behind."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Job(NamedTuple):
    commit: str
    base: str | None
    """Plan what changed since this commit; None to plan every task."""
    policy: str
    """The text of the policy to test under."""
    timeout: float
    only: tuple[str, ...] | None = None
    passed: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    fresh: bool = False
    log_limit: int = 1024**3
    """Bytes of output past which the run is stopped, as it is by its timeout."""
    target: str | None = None
    tip: str | None = None
    """The target's commit under the combination. It is `commit` if the tip is tested by itself."""


class Ending(NamedTuple):
    how: Literal["finished", "timeout", "cancelled", "lost"]
    """`finished`: every planned task has passed, or one has failed. `lost`: the runner, the job or
    the supervisor died, or the machine let them down; tasks with no outcome get none."""
    reason: str = ""
    secs: float = 0.0
    cpu_secs: float = 0.0


class Order(NamedTuple):
    """What a worker needs to carry out a run. It is bulky, and is dropped when the run ends."""

    run: int
    job: Job
    keys: Mapping[str, str]
    """The pass keys of tasks with `paths`. Any other task's comes from the run's key."""
