"""Runs nx, and takes the verdict from its report."""

import contextlib
import json
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sluice.model.results import TaskResult
from sluice.runners.nx.tasks import CACHE, tool
from sluice.runners.protocol import Plan, Workspace
from sluice.runners.relay import Log, Relay
from sluice.runners.tool import ToolExit
from sluice.runners.verdict import RunnerReport, read_report, settle

_QUOTED_BYTES = 8192
_STOPPED = 130
_TELLS_A_STOP = (24, 2)
"""From this version on, a failure never makes nx exit with `_STOPPED`."""


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    path = os.path.join(workspace.root, CACHE, "run.json")
    report, exit = RunnerReport(), ToolExit(0)
    for command in plan.commands:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
        exit = tool(workspace).execute(command)
        latest = _read(plan, path, exit)
        report = RunnerReport(report.results + latest.results, latest.problem)
        for result in latest.results:
            if result.state == "failed":
                _quote_output(path, result.task)
        if exit.code or exit.interrupted or report.problem:
            break
    yield from settle(plan, report, exit)


def judge(plan: Plan, report_path: str, exit: ToolExit) -> Iterator[TaskResult]:
    return settle(plan, _read(plan, report_path, exit), exit)


def _read(plan: Plan, path: str, exit: ToolExit) -> RunnerReport:
    if exit.code < 0 and not exit.interrupted:
        return RunnerReport(problem="left no report of its own")
    report = read_report(path, lambda data: RunnerReport(tuple(map(_result, data["tasks"]))))
    # A task that nx stopped is reported just like one that failed, and nx may stop the others at a
    # failure. So only the first can be blamed, and not even that one if nx was told to stop.
    failures = sorted(
        (r for r in report.results if r.state == "failed"), key=lambda result: result.ended
    )
    version = tuple(map(int, plan.version.split(".")))
    if exit.code == _STOPPED and version >= _TELLS_A_STOP:
        failures = []
    passes = (result for result in report.results if result.state != "failed")
    return report._replace(results=(*passes, *failures[:1]))


def _result(task: dict[str, Any]) -> TaskResult:
    started, ended = (datetime.fromisoformat(task[k]).timestamp() for k in ("startTime", "endTime"))
    replayed = task["cacheStatus"] != "cache-miss"
    return TaskResult(
        task=task["taskId"],
        state="failed" if task["status"] != 0 else "replayed" if replayed else "passed",
        secs=ended - started,
        started=started,
        exit_code=task["status"],
    )


def _quote_output(report_path: str, name: str) -> None:
    """nx's prefix names only the project, but it also keeps each task's output in a file."""
    outputs, log = os.path.join(os.path.dirname(report_path), "terminalOutputs"), Log()
    with open(report_path, "rb") as file:
        task = next(task for task in json.load(file)["tasks"] if task["taskId"] == name)
    with contextlib.suppress(OSError), open(f"{outputs}/{task['hash']}", "rb") as output:
        output.seek(max(0, output.seek(0, os.SEEK_END) - _QUOTED_BYTES))
        log.say(f"the end of the output of {name}:")
        relay = Relay(log, name)
        relay.feed(output.read())
        relay.flush()
    log.end_line()
