"""What sluice asks of a task runner.

`plan` and `run` are called inside a run, whose standard output is the log. The rest reads that
log for views, which are short of time: a runner imports what only a run needs where it is used.
"""

from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, cast

from sluice.model.codec import decode
from sluice.model.results import TaskResult
from sluice.model.runner_names import RUNNERS

if TYPE_CHECKING:
    from sluice.config.policy import Policy

TaskState = Literal["waiting", "running", "passed", "failed", "replayed"]


class Workspace(NamedTuple):
    """A checkout of a combination that is set up and ready for checks."""

    root: str
    base: str | None
    """Plan what changed since this commit; with None, plan every task."""
    policy: "Policy"
    env: Mapping[str, str]
    """The whole environment of a check."""
    cache_dir: str
    """Shared by all of this repository's checkouts on this host."""
    only: tuple[str, ...] | None = None
    """Plan just these tasks, affected or not, and their needs. Leave out any that do not exist."""
    passed: frozenset[str] = frozenset()
    """These have passed on this combination: run one only if another needs it."""
    order: tuple[str, ...] = ()
    """Start tasks in this order, as far as the runner allows."""
    fresh: bool = False
    """Execute the tasks even if the runner's cache could replay them."""
    copied: tuple[str, ...] = ()
    """The untracked files that the policy's `copy` has brought in."""
    is_unedited: Callable[[], bool] = lambda: True
    """Whether the tracked files are still the commit's. If not, no pass may go into a cache."""


class PlannedTask(NamedTuple):
    name: str
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    replayed: bool = False
    """It has passed already and nothing needs it, so this run leaves it out."""


class Plan(NamedTuple):
    runner: str
    tasks: tuple[PlannedTask, ...]
    jobs: int
    """Tasks at once."""
    version: str = ""
    log_start: int = 0
    """The log's length when the plan was made. What setup printed before that is no task's."""
    commands: tuple[tuple[str, ...], ...] = ()
    """The arguments of each call that the run makes of an outside runner."""
    cache_key: str = ""
    """Which shared cache is safe to replay from; empty if none is."""


def plan_to_json(plan: Plan) -> dict[str, Any]:
    return {**plan._asdict(), "tasks": [task._asdict() for task in plan.tasks]}


def plan_from_json(data: Mapping[str, Any]) -> Plan:
    tasks = tuple(decode(PlannedTask, task) for task in data["tasks"])
    return decode(Plan, {**data, "tasks": tasks})


class Mark(NamedTuple):
    """What the log has shown of a task so far."""

    state: TaskState | Literal["started", "ended"]
    """`started`: it began, and the log will not tell when it ends. `ended`: it has, but the log
    does not tell how."""
    start_end: int | None = None
    """The offset just past its start line."""
    token: str = ""
    """Whatever the runner needs to match a later line to this one."""


class Section(NamedTuple):
    """Where in the log to look for a task's output."""

    needle: str
    """Every line of it holds this."""
    opener: str = ""
    """Where a prefix does not tell whose a line is: the output follows a line that ends so,"""
    closers: tuple[str, ...] = ()
    """and is over at a line that ends with one of these."""


class CannotPlan(Exception):
    """The runner is missing or unsupported, or the workspace's settings are broken."""


class NoVerdict(Exception):
    """The runner was killed, or left no report of this run that can be trusted."""


class Runner(Protocol):
    def plan(self, workspace: Workspace) -> Plan:
        """The tasks that this run answers for.

        Raises CannotPlan, or NoVerdict if the runner is killed while it is being asked.
        """

    def run(self, workspace: Workspace, plan: Plan) -> Generator[TaskResult, None, None]:
        """Run the plan, yielding each result as soon as this run's own report makes it certain.

        A task that was cut short gets none. Raises NoVerdict, after the results that do stand,
        unless a task failed or every task passed. Closing it stops the tasks that are going.
        """

    def needles(self, plan: Plan) -> tuple[bytes, ...]:
        """Every line that `mark` cares for holds one of these, so that readers can skip ahead."""

    def mark(self, plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
        """Update `marks` from one whole line, which ends at offset `end` of the log.

        `marks` has an entry for each task that this run executes, and for no other name.
        """

    def section(self, plan: Plan, task: str) -> Section:
        """Which lines to offer to `output_of`."""

    def output_of(self, plan: Plan, task: str, line: str) -> str | None:
        """The line without its prefix, if it is `task`'s output."""


def load_runner(name: str) -> Runner:
    import importlib

    return cast(Runner, importlib.import_module(RUNNERS[name]))
