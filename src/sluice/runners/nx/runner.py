"""Asks nx for its tasks, runs those that are affected, and reads its report."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sluice.git.trees import TreeChange
from sluice.model.patterns import owner
from sluice.model.results import TaskResult
from sluice.runners import report, selection
from sluice.runners.planning import Graph, make_plan, restricted, start_order, with_dependents
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.relay import Log, Relay
from sluice.runners.report import RunnerReport
from sluice.runners.tool import Tool, ToolExit, require_settings
from sluice.system.files import remove

_CACHE = ".nx/cache"
"""nx keeps its report in its cache, so no two runs can share one."""
_DATA = ".nx/workspace-data"
_ENV = {
    "NX_DAEMON": "false",
    "NX_NO_CLOUD": "true",
    "NX_TUI": "false",
    "NX_INTERACTIVE": "false",
    "NX_SKIP_REMOTE_CACHE": "true",
    "NX_SKIP_LOG_GROUPING": "true",
    "NX_CACHE_DIRECTORY": _CACHE,
    "NX_WORKSPACE_DATA_DIRECTORY": _DATA,
}
_QUOTED_BYTES = 8192
_STOPPED = 130
_STOPPED_SINCE = (24, 2)
"""From this version on, a failure never makes nx exit with `_STOPPED`."""


class _NxTask(NamedTuple):
    project: str
    target: str


class _NxGroup(NamedTuple):
    """What one call of nx names."""

    projects: set[str]
    targets: set[str]


def plan(workspace: Workspace) -> Plan:
    require_settings(workspace, "nx.json")
    for folder in (_CACHE, _DATA):
        shutil.rmtree(os.path.join(workspace.root, folder), ignore_errors=True)
    nx = Tool(workspace, _ENV)
    version = nx.version((20, 0))

    def affected(changes: list[TreeChange]) -> set[str]:
        revisions = (f"--base={workspace.base}", "--head=HEAD")
        found = set(nx.json("show", "projects", "--affected", "--json", *revisions))
        # nx overlooks what .nxignore names, and the old side of a rename.
        touched = (owners[folder] for folder in selection.touched(changes, owners))
        found |= with_dependents(project_graph, touched)
        return {name for name, task in tasks.items() if task.project in found}

    with nx.querying(version):
        answer = _describe(nx, workspace.policy.targets)
        projects = {name: node["data"] for name, node in answer["graph"]["nodes"].items()}
        owners = {project["root"]: name for name, project in projects.items()}
        project_graph = _project_graph(answer["graph"]["dependencies"])
        described = answer["tasks"]["tasks"]
        tasks = {
            name: _NxTask(task["target"]["project"], task["target"]["target"])
            for name, task in described.items()
            # nx starts and stops a continuous task around those that need it.
            if not task.get("continuous")
        }
        graph = restricted(_task_graph(answer["tasks"]), tasks)
        tested = _tested(workspace, graph, tasks)
        inputs = dict.fromkeys(tasks, _workspace_globs(workspace, projects))
        file_owners = selection.FileOwners(lambda p: bool(owner(p, owners)), affected, inputs)
        wanted = selection.wanted(workspace, graph, tested, file_owners)

    planned = make_plan(workspace, graph, wanted, version)
    executed = start_order(planned, workspace.order)
    needed = {need for name in executed for need in graph[name].needs}
    existing = {_NxTask(name, t) for name, p in projects.items() for t in p.get("targets", ())}
    unplanned = existing - {tasks[name] for name in executed}
    groups = _groups([tasks[name] for name in executed if name not in needed], unplanned)
    return planned._replace(commands=tuple(_command(group, planned.jobs) for group in groups))


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    path = os.path.join(workspace.root, _CACHE, "run.json")
    total, exit = RunnerReport(), ToolExit(0)
    for command in plan.commands:
        remove(path)
        exit = Tool(workspace, _ENV).execute(command)
        latest = read_report(plan, path, exit)
        total = RunnerReport(total.results + latest.results, latest.problem)
        for result in latest.results:
            if result.state == "failed":
                _quote_output(path, result.task)
        if exit.code or exit.interrupted or total.problem:
            break
    yield from report.trusted_results(plan, total, exit)


def read_report(plan: Plan, path: str, exit: ToolExit) -> RunnerReport:
    if exit.was_killed:
        return RunnerReport(problem="left no report of its own")
    parsed = report.read(path, lambda data: RunnerReport(tuple(map(_result, data["tasks"]))))
    # A task that nx stopped is reported just like one that failed, and nx may stop the others at a
    # failure. So only the first can be blamed, and not even that one if nx was told to stop.
    failures = sorted(
        (r for r in parsed.results if r.state == "failed"), key=lambda result: result.ended
    )
    version = tuple(map(int, plan.version.split(".")))
    if exit.code == _STOPPED and version >= _STOPPED_SINCE:
        failures = []
    passes = (result for result in parsed.results if result.state != "failed")
    return parsed._replace(results=(*passes, *failures[:1]))


def _describe(nx: Tool, targets: tuple[str, ...]) -> Any:
    names = list(selection.USUAL_TARGETS)
    if targets:
        nodes = nx.json("graph", "--file=stdout")["graph"]["nodes"]
        every = {
            f"{p}:{t}": t for p, node in nodes.items() for t in node["data"].get("targets", ())
        }
        names = sorted({every[name] for name in selection.matching(every, targets)})
    return nx.json("run-many", f"--targets={','.join(names)}", "--graph=stdout")


def _tested(workspace: Workspace, graph: Graph, tasks: dict[str, _NxTask]) -> set[str]:
    # A task's name may end with a configuration, which the policy's targets leave out.
    targets = workspace.policy.targets or selection.USUAL_TARGETS
    chosen = [
        name
        for name, task in tasks.items()
        if any(selection.names_task(target, ":".join(task)) for target in targets)
    ]
    any_target = workspace._replace(policy=workspace.policy._replace(targets=()))
    return selection.tested(any_target, graph, chosen, set())


def _workspace_globs(workspace: Workspace, projects: dict[str, Any]) -> set[str]:
    """The inputs that are named from the root. Through `namedInputs`, any task may have them."""
    declared = [
        [project.get("namedInputs"), [t.get("inputs") for t in project.get("targets", {}).values()]]
        for project in projects.values()
    ]
    # nx.json may have comments, so it is searched as text.
    settings = Path(workspace.root, "nx.json").read_text(errors="replace")
    text = settings + json.dumps(declared, ensure_ascii=False)
    return set(re.findall(r'"\{workspaceRoot\}/([^"]*)"', text))


def _task_graph(answer: dict[str, Any]) -> Graph:
    kinds = (answer["dependencies"], answer.get("continuousDependencies", {}))
    edges = {name: [e for kind in kinds for e in kind.get(name, ())] for name in answer["tasks"]}
    # Newer versions give each need as a table.
    return {
        name: PlannedTask(name, tuple(e if isinstance(e, str) else e["id"] for e in found))
        for name, found in edges.items()
    }


def _project_graph(edges: dict[str, list[Any]]) -> Graph:
    return {
        name: PlannedTask(name, tuple(e["target"] for e in found if e["target"] in edges))
        for name, found in edges.items()
    }


def _groups(tasks: list[_NxTask], unplanned: set[_NxTask]) -> list[_NxGroup]:
    """nx runs every named target of every named project, so some sets take several calls."""

    def fits(task: _NxTask, group: _NxGroup) -> bool:
        row = (_NxTask(task.project, target) for target in group.targets)
        column = (_NxTask(project, task.target) for project in group.projects)
        return unplanned.isdisjoint(row) and (
            task.target in group.targets or unplanned.isdisjoint(column)
        )

    groups: list[_NxGroup] = []
    for task in tasks:
        if not (group := next((group for group in groups if fits(task, group)), None)):
            groups.append(group := _NxGroup(set(), set()))
        group.projects.add(task.project)
        group.targets.add(task.target)
    return groups


def _command(group: _NxGroup, jobs: int) -> tuple[str, ...]:
    return (
        "run-many",
        f"--targets={','.join(sorted(group.targets))}",
        f"--projects={','.join(sorted(group.projects))}",
        f"--parallel={jobs}",
        "--output-style=stream",
        "--nx-bail",
        # With no terminal, nx would run nothing if a sync generator has a change to make.
        "--skip-sync",
    )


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
