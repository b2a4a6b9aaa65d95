"""What sluice asks of a task runner.

A runner is a package with two modules, and a line in `model/runner_names.py`. Its `runner.py` has
the functions of `Runner`, and its `log.py` those of `LogParser`. docs/runners.md has more.
"""

import importlib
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
    """`started`: the log will not show when it ends. `ended`: the log does not show how."""
    start_end: int | None = None
    """The offset just past its start line."""
    token: str = ""
    """Whatever the parser needs to match a later line to this one."""


class Section(NamedTuple):
    """Where in the log to look for a task's output."""

    needle: str
    """Text that every line of the output contains."""
    opener: str = ""
    """If lines do not name their task: the output starts after a line that ends with this."""
    closers: tuple[str, ...] = ()
    """It stops at a line that ends with one of these."""


class CannotPlan(Exception):
    """The runner is missing or unsupported, or the workspace's settings are broken."""


class NoVerdict(Exception):
    """The runner was killed, or left no report of this run that can be trusted."""


class Runner(Protocol):
    """Called inside a run, where standard output is the log."""

    def plan(self, workspace: Workspace) -> Plan:
        """Choose the tasks. Raises CannotPlan, or NoVerdict if the runner's program is killed.

        Ask a `tool.Tool` for the task graph, narrow it with `selection.tested` and then
        `selection.wanted`, and pass the result to `planning.make_plan`.
        """

    def run(self, workspace: Workspace, plan: Plan) -> Generator[TaskResult, None, None]:
        """Yield each task's result once it is certain. A task that was cut short gets none.

        Unless a task failed or all passed, end by raising NoVerdict. Closing the generator must
        stop the tasks. For an outside program: delete its old report, call `Tool.execute`, parse
        the new report with `report.read`, and yield from `report.trusted_results`.
        """


class LogParser(Protocol):
    """Finds progress and output in a log. Views load it, so it must import nothing slow."""

    def needles(self, plan: Plan) -> tuple[bytes, ...]:
        """Only lines that contain one of these are passed to `update_marks`."""

    def update_marks(self, plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
        """If the line shows a task starting or ending, replace its entry in `marks`.

        The line ends at offset `end`. `marks` has exactly the tasks that this run executes.
        """

    def section(self, plan: Plan, task: str) -> Section:
        """Which lines to pass to `output_of`."""

    def output_of(self, plan: Plan, task: str, line: str) -> str | None:
        """The line without its prefix, or None if it is not `task`'s output."""


def load_task_runner(name: str) -> Runner:
    return cast(Runner, importlib.import_module(RUNNERS[name]))


def load_log_parser(name: str) -> LogParser:
    return cast(LogParser, importlib.import_module("..log", RUNNERS[name]))
