"""Runs nx, and takes the verdict from its report."""

import contextlib
import json
import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sluice.runners.nx.tasks import CACHE, tool
from sluice.runners.protocol import Plan, TaskResult, Workspace
from sluice.runners.relay import Log, Relay
from sluice.runners.tool import Exit
from sluice.runners.verdict import Report, read_report, settle

_QUOTED_BYTES = 8192


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    path = os.path.join(workspace.root, CACHE, "run.json")
    report, exit = Report(), Exit(0)
    for command in plan.commands:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
        exit = tool(workspace).execute(command)
        latest = _read(path, exit)
        report = Report(report.results + latest.results, latest.problem)
        if any(result.state == "failed" for result in latest.results):
            _quote_failures(path)
        if exit.code or exit.interrupted or report.problem:
            break
    yield from settle(plan, report, exit)


def judge(plan: Plan, report_path: str, exit: Exit) -> Iterator[TaskResult]:
    return settle(plan, _read(report_path, exit), exit)


def _read(path: str, exit: Exit) -> Report:
    if exit.code < 0 and not exit.interrupted:
        return Report(problem="left no report of its own")
    report = read_report(path, lambda data: Report(tuple(map(_result, data["tasks"]))))
    if exit.code == 1:
        return report
    # A task that nx stopped is reported just like one that failed. Only the exit code differs.
    return report._replace(results=tuple(r for r in report.results if r.state != "failed"))


def _result(task: dict[str, Any]) -> TaskResult:
    started, ended = (datetime.fromisoformat(task[k]).timestamp() for k in ("startTime", "endTime"))
    replayed = task["cacheStatus"] != "cache-miss"
    return TaskResult(
        name=task["taskId"],
        state="failed" if task["status"] != 0 else "replayed" if replayed else "passed",
        secs=ended - started,
        started=started,
        exit_code=task["status"],
    )


def _quote_failures(report_path: str) -> None:
    """nx's prefix names only the project, but it also keeps each task's output in a file."""
    outputs, log = os.path.join(os.path.dirname(report_path), "terminalOutputs"), Log()
    with open(report_path, "rb") as file:
        failed = [task for task in json.load(file)["tasks"] if task["status"] != 0]
    for task in failed:
        with contextlib.suppress(OSError), open(f"{outputs}/{task['hash']}", "rb") as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - _QUOTED_BYTES))
            log.say(f"the end of the output of {task['taskId']}:")
            relay = Relay(log, task["taskId"])
            relay.feed(output.read())
            relay.flush()
    log.end_line()
