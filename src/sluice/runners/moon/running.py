"""Runs moon, and takes the verdict from its report."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sluice.model import text
from sluice.model.results import TaskResult
from sluice.runners.cache import Cache
from sluice.runners.moon.tasks import SETTINGS, cache_folder
from sluice.runners.protocol import Plan, Workspace
from sluice.runners.tool import Tool, ToolExit
from sluice.runners.verdict import RunnerReport, read_report, settle


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    if not plan.commands:
        return
    cache, folder = Cache(workspace, plan), cache_folder(workspace)
    report, outputs = os.path.join(folder, "runReport.json"), os.path.join(folder, "outputs")
    with contextlib.suppress(FileNotFoundError):
        os.remove(report)
    shutil.rmtree(outputs, ignore_errors=True)
    os.makedirs(folder, exist_ok=True)
    os.symlink(cache.folder, outputs)
    try:
        exit = Tool("moon", workspace, SETTINGS).execute(plan.commands[0])
    finally:
        with contextlib.suppress(OSError):
            os.remove(outputs)
    yield from cache.kept_if_passed(judge(plan, report, exit))


def judge(plan: Plan, report_path: str, exit: ToolExit) -> Iterator[TaskResult]:
    return settle(plan, read_report(report_path, lambda data: _report(plan, data)), exit)


def _report(plan: Plan, data: dict[str, Any]) -> RunnerReport:
    runs = [action for action in data["actions"] if action["node"]["action"] == "run-task"]
    reported = {action["node"]["params"]["target"] for action in runs}
    whole = all(task.replayed or task.name in reported for task in plan.tasks)
    status = data.get("status")
    if status == "completed" and not whole:
        # A task that calls moon itself leaves one, which stays if the outer moon is killed.
        return RunnerReport(problem="left a report of other tasks than the planned ones")
    results = tuple(filter(None, map(_result, runs)))
    for action in data["actions"]:
        if action["status"] in ("failed", "aborted") and action not in runs:
            reason = text.one_line(text.plain(action.get("error") or ""))[:400]
            return RunnerReport(results, f"failed in {action['label']}: {reason}")
    return RunnerReport(results, "was interrupted" if status == "interrupted" else "")


def _result(action: dict[str, Any]) -> TaskResult | None:
    status = action["status"]
    failed = status in ("failed", "timed-out")
    if not (failed or status == "passed" or status.startswith("cached")):
        return None
    tries = [step["meta"] for step in action["operations"]]
    codes = [meta.get("exitCode") for meta in tries if meta["type"] == "task-execution"]
    blamed = failed and not action["allowFailure"]
    return TaskResult(
        task=action["node"]["params"]["target"],
        state="failed" if blamed else "replayed" if status.startswith("cached") else "passed",
        secs=action["duration"]["secs"] + action["duration"]["nanos"] / 1e9,
        started=datetime.fromisoformat(action["startedAt"]).replace(tzinfo=UTC).timestamp(),
        exit_code=codes[-1] if codes else None,
        flaked=action["flaky"] and not failed,
    )
