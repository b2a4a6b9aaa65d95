"""Asks moon for its tasks, runs those that are affected, and reads its report."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from sluice.git.trees import TreeChange
from sluice.model import text
from sluice.model.results import TaskResult
from sluice.runners import cache, report, selection
from sluice.runners.moon.inputs import TaskInputs, is_listable
from sluice.runners.planning import Graph, make_plan, start_order, with_dependents, with_needs
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.report import RunnerReport
from sluice.runners.tool import Tool, ToolExit, require_settings
from sluice.system.files import remove

_ENV = {"MOON_DAEMON": "false", "MOON_TELEMETRY": "false"}
_OWN_CACHE = rb"(?i)remote\W*[:={\]]|WorktreeCache|casOutputs|ignorePatterns|extends"


class _MoonTask(NamedTuple):
    needs: tuple[str, ...]
    in_ci: bool | str
    internal: bool
    endless: bool
    cached: bool
    hashes_needs: bool
    """2.x leaves a need out of the hash if it has no outputs, and then replays a stale pass."""


def plan(workspace: Workspace) -> Plan:
    require_settings(workspace, ".moon", ".config/moon")
    moon = Tool(workspace, _ENV)
    version = moon.version((1, 32), 2)
    is_v1 = version.startswith("1.")
    # Whatever `keep` or `setup` left there could replay a stale pass.
    shutil.rmtree(_cache_folder(workspace), ignore_errors=True)

    def query(kind: str, *args: str, input: str = "") -> Any:
        return moon.json("query", kind, *["--json"] * is_v1, *args, input=input)[kind]

    def affected(changes: list[TreeChange]) -> set[str]:
        lines = "\n".join(change.path for change in changes if is_listable(change.path))
        answer = query("tasks", "--affected", "--downstream", "deep", input=lines) if lines else {}
        found = {task["target"] for of in answer.values() for task in of.values()}
        found |= {name for name in tested if tasks[name].in_ci == "always"}
        found |= selection.readers({name: inputs.globs[name] for name in unlisted}, changes)
        return found | inputs.projects_of(changes)

    with moon.querying(version):
        # Only the graph lists internal tasks, and only the queries expand inputs.
        answer = moon.json("task-graph", "--json")
        nodes = answer["data"].values() if "data" in answer else answer["graph"]["nodes"]
        tasks = {node["target"]: _task(node) for node in nodes}
        graph = {name: PlannedTask(name, tasks[name].needs) for name in sorted(tasks)}
        usual = [n for n, t in tasks.items() if t.in_ci not in (False, "skip") and not t.internal]
        endless = {name for name, task in tasks.items() if task.endless}
        tested = selection.tested(workspace, graph, usual, endless)
        projects = query("projects")
        described = {t["target"]: t for of in projects for t in of.get("tasks", {}).values()}
        # Whether moon lists these as affected depends on whether it thinks that it is in CI.
        unlisted = {name for name in tested if tasks[name].in_ci in (False, "only", "skip")}
        described |= {n: moon.json("task", n, "--json") for n in unlisted - described.keys()}
        inputs = TaskInputs(projects, described, {name: graph[name] for name in tested})
        file_owners = selection.FileOwners(inputs.covers, affected, inputs.globs)
        wanted = selection.wanted(workspace, inputs.graph, tested, file_owners)

    internal = {name for name, task in tasks.items() if task.internal}
    dependents = _dependents_to_run(graph, tested, internal, wanted - workspace.passed)
    workspace = workspace._replace(passed=workspace.passed - dependents)
    planned = make_plan(workspace, graph, wanted | dependents, version)
    if not (names := start_order(planned, workspace.order)):
        return planned
    replayable = [tasks[name] for name in names if tasks[name].cached]
    # 1.x gives a task with `cache: false` no hash to pass on.
    hashed = (t.hashes_needs and all(tasks[n].cached for n in t.needs) for t in replayable)
    safe = all(hashed) and not _has_own_cache(workspace)
    key = cache.key(workspace, version, inputs.is_hashed) if safe else ""
    # With CI set, `moon run` of 2.x would silently drop a `runInCI: false` task.
    verb = ("run",) if is_v1 else ("exec", "--ignore-ci-checks")
    options = ("--concurrency", str(planned.jobs), "--cache", "read-write" if key else "off")
    command = (*verb, *options, *(name for name in names if name not in internal))
    return planned._replace(commands=(command,), cache_key=key)


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    if not plan.commands:
        return
    run_cache, folder = cache.Cache(workspace, plan), _cache_folder(workspace)
    path, outputs = os.path.join(folder, "runReport.json"), os.path.join(folder, "outputs")
    remove(path)
    remove(outputs)
    os.makedirs(folder, exist_ok=True)
    os.symlink(run_cache.folder, outputs)
    try:
        exit = Tool(workspace, _ENV).execute(plan.commands[0])
    finally:
        with contextlib.suppress(OSError):
            os.remove(outputs)
    results = report.trusted_results(plan, read_report(plan, path, exit), exit)
    yield from run_cache.share_if_passed(results)


def read_report(plan: Plan, path: str, exit: ToolExit) -> RunnerReport:
    return report.read(path, lambda data: _report(plan, data))


def _cache_folder(workspace: Workspace) -> str:
    return os.path.join(_settings_folder(workspace), "cache")


def _settings_folder(workspace: Workspace) -> str:
    usual = os.path.join(workspace.root, ".moon")
    return usual if os.path.isdir(usual) else os.path.join(workspace.root, ".config", "moon")


def _task(node: dict[str, Any]) -> _MoonTask:
    needs, options = node.get("deps", ()), node["options"]
    return _MoonTask(
        needs=tuple(dict.fromkeys(need["target"] for need in needs)),
        in_ci=options["runInCI"],
        internal=options["internal"],
        endless=options["persistent"] or options["interactive"],
        cached=options["cache"] is not False,
        hashes_needs=all(need.get("cacheStrategy", "hash") == "hash" for need in needs),
    )


def _dependents_to_run(
    graph: Graph, tested: set[str], internal: set[str], names: set[str]
) -> set[str]:
    """moon runs an internal task only as another's need, so find one for each that has none."""
    dependents: set[str] = set()
    reached = with_needs(graph, names - internal)
    for name in sorted(names & internal):
        if name not in reached and (able := tested & with_dependents(graph, [name]) - internal):
            dependents.add(min(able, key=lambda other: (len(with_needs(graph, [other])), other)))
            reached |= with_needs(graph, dependents)
    return dependents


def _has_own_cache(workspace: Workspace) -> bool:
    """Whether its settings may put the cache, or a hash, outside `cache.key`."""
    files = Path(_settings_folder(workspace)).glob("workspace.*")
    return any(re.search(_OWN_CACHE, file.read_bytes()) for file in files)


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
    return RunnerReport(results, "was interrupted" if status == "interrupted" else None)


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
