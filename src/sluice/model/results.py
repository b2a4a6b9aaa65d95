"""A task's result. The same type goes from a runner to a run's folder, the store and the core."""

from typing import Literal, NamedTuple


class TaskResult(NamedTuple):
    """How one task ended in one run. The task `setup` stands for all that comes before the rest."""

    task: str
    state: Literal["passed", "failed", "replayed", "absent"]
    """`replayed`: a pass from elsewhere stood in. `absent`: the commit has no such task."""
    started: float
    secs: float = 0.0
    exit_code: int | None = None
    flaked: bool = False
    """A pass on the runner's own retry, or a failure that turned out to be nobody's fault."""
    timed_out: bool = False
    """It went past the run's timeout if the run ended as `timeout`, and otherwise its own."""
    output: str = ""
    """For a failure: the end of what it printed, and what sluice knows of the cause."""

    @property
    def ended(self) -> float:
        return self.started + self.secs


class StoredResult(NamedTuple):
    run: int
    key: str | None
    """A pass is replayed wherever the task has this key."""
    ended: float
    """When the store learnt of it. Some runners report only at the end of a run."""
    overlapped: bool
    """Another run was going on the host."""
    result: TaskResult
