"""Reads an outside runner's report, and checks it against the plan.

No exit code proves a pass: moon and turbo exit with 0 when they are told to stop.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sluice.model import text
from sluice.model.results import TaskResult
from sluice.runners.protocol import NoVerdict, Plan
from sluice.runners.tool import ToolExit

_SIGNAL_SPREAD = 0.5
"""Seconds by which SIGTERM may reach a task before it reaches the job."""


class RunnerReport(NamedTuple):
    results: tuple[TaskResult, ...] = ()
    problem: str | None = None
    """Why results may be missing. It completes "moon exited with 1 and ..."."""


MISSING = RunnerReport(problem="left no report")


def read(path: str, parse: Callable[[Any], RunnerReport]) -> RunnerReport:
    try:
        with open(path, "rb") as file:
            return parse(json.load(file))
    except FileNotFoundError:
        return MISSING
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        return RunnerReport(problem=f"left a report that is cut short or damaged ({error})")


def trusted_results(plan: Plan, report: RunnerReport, exit: ToolExit) -> Iterator[TaskResult]:
    """Leaves out results that a SIGTERM may have caused. Raises NoVerdict as `Runner.run` says."""
    expected = [task.name for task in plan.tasks if not task.replayed]
    trusted: dict[str, TaskResult] = {}
    for result in sorted(report.results, key=lambda result: result.ended):
        if exit.interrupted and result.ended > exit.interrupted - _SIGNAL_SPREAD:
            trusted.pop(result.task, None)
        # moon runs a task twice if it is needed with other arguments, and both have to pass.
        elif result.task not in trusted or result.state == "failed":
            trusted[result.task] = result
    results = [trusted[name] for name in expected if name in trusted]
    yield from sorted(results, key=lambda result: (result.state == "failed", result.ended))
    missing = [name for name in expected if name not in trusted]
    if missing and not any(result.state == "failed" for result in results):
        problem = report.problem or f"reported no result for {text.listing(missing)}"
        raise NoVerdict(f"{plan.runner} {exit} and {problem}")
