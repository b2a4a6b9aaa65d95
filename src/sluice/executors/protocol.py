"""What the queue asks of whatever executes its runs.

A run is known by its id alone, so a new driver can take over the runs of one that died. Views
never call an executor. They read the run's folder, so an executor keeps the log and the plan there.
"""

from collections.abc import Callable, Container
from typing import NamedTuple, Protocol

from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult


class RunReport(NamedTuple):
    results: list[TaskResult]
    """Those that are new, in the order in which they came."""
    planned: tuple[str, ...] | None = None
    """The tasks of the run's plan. It is given with the result of `setup`, unless it is damaged."""
    overlapped: bool = False
    """Another run has been running on the same machine."""
    ending: Ending | None = None
    """Given only once all of the run's processes are gone."""
    damaged: tuple[str, ...] = ()
    """The names of the run's records that cannot be read."""


class Executor(Protocol):
    def free_slots(self, limit: int, wanted: bool) -> int:
        """How many more runs could start now, if the machine may hold `limit` of them.

        `wanted` says that the queue has work, so it should get its turn among other repositories.
        """

    def start(self, run: int, job: Job, alone: bool, record_start: Callable[[], None]) -> bool:
        """Start the run, or return False if it must wait for a slot. It is safe to repeat.

        `record_start` is called just before the run begins, so that no run goes unwatched.
        """

    def poll(self, run: int, started: float, known: Container[str]) -> RunReport:
        """Report on a run that has started, leaving out the results of the `known` tasks.

        The times in the report are on the same clock as `started`.
        """

    def cancel(self, run: int) -> None:
        """Ask the run to stop. It has stopped when `poll` gives its ending."""

    def release_slot(self, run: int) -> None:
        """The run is probably hung. Let it go on without counting against the limit."""

    @property
    def has_hung_run(self) -> bool:
        """Whether the machine has such a run, of any repository."""

    def close(self) -> None:
        """The driver is leaving. Runs go on."""
