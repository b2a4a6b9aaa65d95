"""Runs turbo, and takes the verdict from its summary."""

import glob
import os
import shutil
from collections.abc import Iterator
from typing import Any

from sluice.model.results import TaskResult
from sluice.runners.cache import Cache
from sluice.runners.protocol import Plan, Workspace
from sluice.runners.tool import Tool, ToolExit
from sluice.runners.turbo.names import name_of
from sluice.runners.turbo.tasks import SETTINGS
from sluice.runners.verdict import RunnerReport, read_report, settle


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    if not plan.commands:
        return
    cache, summaries = Cache(workspace, plan), os.path.join(workspace.root, ".turbo", "runs")
    shutil.rmtree(summaries, ignore_errors=True)
    turbo = Tool("turbo", workspace, SETTINGS)
    exit = turbo.execute([*plan.commands[0], f"--cache-dir={cache.folder}"])
    # A task that calls turbo itself may leave a summary too, but before this run's.
    found = glob.glob(os.path.join(glob.escape(summaries), "*.json"))
    newest = max(found, key=os.path.getmtime, default="")
    yield from cache.kept_if_passed(judge(plan, newest, exit))


def judge(plan: Plan, summary_path: str, exit: ToolExit) -> Iterator[TaskResult]:
    # A summary that a killed turbo leaves is not its own.
    killed = exit.code < 0 and not exit.interrupted
    return settle(plan, read_report("" if killed else summary_path, _report), exit)


def _report(data: dict[str, Any]) -> RunnerReport:
    return RunnerReport(tuple(filter(None, map(_result, data["tasks"]))))


def _result(task: dict[str, Any]) -> TaskResult | None:
    execution = task.get("execution") or {}
    code, replayed = execution.get("exitCode"), task["cache"]["status"] == "HIT"
    failed = bool(code or execution.get("error"))
    if code is None and not failed:
        return None
    return TaskResult(
        task=name_of(task["taskId"]),
        state="failed" if failed else "replayed" if replayed else "passed",
        secs=(execution["endTime"] - execution["startTime"]) / 1000,
        started=execution["startTime"] / 1000,
        exit_code=code,
    )
