"""Asks turbo for its tasks, runs those that are affected, and reads its report."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sluice.git.trees import TreeChange
from sluice.model.patterns import owner
from sluice.model.results import TaskResult
from sluice.runners import cache, report, selection
from sluice.runners.planning import Graph, make_plan, restricted, start_order, with_needs
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.report import RunnerReport
from sluice.runners.tool import QueryFailed, Tool, ToolExit, require_settings
from sluice.runners.turbo.log import name_of

_ENV = {
    "TURBO_TELEMETRY_DISABLED": "1",
    "TURBO_NO_UPDATE_NOTIFIER": "1",
    "TURBO_GLOBAL_WARNING_DISABLED": "1",
    "TURBO_DAEMON": "false",
}
_ROOT = "//"
_PACKAGES = "{packages{items{name path tasks{items{name script}} allDependencies{items{name}}}}}"


class _Package(NamedTuple):
    folder: str
    scripts: tuple[str, ...]
    uses: frozenset[str]
    """The packages that it depends on, however indirectly."""


class _TurboTask(NamedTuple):
    id: str
    package: str
    needs: tuple[str, ...]
    inputs: frozenset[str]
    """The files that its `globs` match. One that was deleted is not among them."""
    globs: tuple[str, ...]
    real: bool
    """turbo lists a task for a package that has no such script, to pass needs through it."""
    endless: bool
    reads_everything: bool


def plan(workspace: Workspace) -> Plan:
    require_settings(workspace, "turbo.json", "turbo.jsonc")
    turbo = Tool(workspace, _ENV)
    version = turbo.version((2, 5), 2)

    def dry_run(*args: str, env: dict[str, str] | None = None) -> dict[str, Any]:
        if not scripts:
            return {}
        answer = turbo.json("run", *scripts, "--dry=json", "--cache=local:w", *args, env=env)
        return {name_of(task["taskId"]): task for task in answer["tasks"]}

    def affected(changes: list[TreeChange]) -> set[str]:
        revisions = {"TURBO_SCM_BASE": workspace.base or "", "TURBO_SCM_HEAD": "HEAD"}
        # `--only` leaves out the needs, whose other dependents are not affected.
        found = set(dry_run("--affected", "--only", env=revisions))
        changed = {change.path for change in changes}
        touched = {owners[folder] for folder in selection.touched(changes, owners)}
        touched |= {name for name, package in packages.items() if package.uses & touched}
        return found | {
            name
            for name, task in tasks.items()
            if task.package in touched or not task.inputs.isdisjoint(changed)
        }

    def covers(path: str) -> bool:
        deleted = not os.path.lexists(os.path.join(workspace.root, path))
        return bool(owner(path, owners)) if deleted else path in inputs

    with turbo.querying(version):
        items = turbo.json("query", _PACKAGES)["data"]["packages"]["items"]
        packages = {item["name"]: _package(item) for item in items}
        owners = {package.folder: name for name, package in packages.items()}
        targets = workspace.policy.targets or selection.USUAL_TARGETS
        scripts = sorted(
            {
                script
                for name, package in packages.items()
                for script in package.scripts
                if any(selection.names_task(target, f"{name}:{script}") for target in targets)
            }
        )
        try:
            described = dry_run()
        except QueryFailed as failure:
            # The query also lists scripts that turbo.json makes no task of.
            unknown = re.findall(r"Could not find task `([^`]+)` in project", failure.output)
            scripts = [script for script in scripts if script not in unknown]
            described = dry_run()
        tasks = {name: _task(task) for name, task in described.items()}
        whole = {name: PlannedTask(name, task.needs) for name, task in tasks.items()}
        graph = restricted(whole, {name for name, task in tasks.items() if task.real})
        usual = [name for name in graph if name.split(":", 1)[-1] in targets]
        endless = {name for name in graph if tasks[name].endless}
        tested = selection.tested(workspace, graph, usual, endless)
        readers = (tasks[name] for name in with_needs(whole, tested))
        inputs = {path for task in readers if not task.reads_everything for path in task.inputs}
        globs = {name: task.globs for name, task in tasks.items()}
        file_owners = selection.FileOwners(covers, affected, globs)
        wanted = selection.wanted(workspace, whole, tested, file_owners)

    planned = make_plan(workspace, graph, wanted, version)
    if not (names := start_order(planned, workspace.order)):
        return planned
    unhashed = {packages[name].folder for name in _unhashed(packages, tasks, whole, tested)}
    key = cache.key(workspace, version, lambda p: p in inputs and not owner(p, unhashed))
    command = (
        "run",
        *(tasks[name].id for name in names),
        f"--concurrency={planned.jobs}",
        f"--cache=local:{'rw' if key else ''}",
        "--summarize",
        "--continue=never",
        # sluice has chosen the environment already. Strict mode would hide most of it from tasks.
        "--env-mode=loose",
        # These three have defaults that depend on the environment and on turbo.json.
        "--ui=stream",
        "--log-order=stream",
        "--output-logs=full",
    )
    return planned._replace(commands=(command,), cache_key=key)


def run(workspace: Workspace, plan: Plan) -> Iterator[TaskResult]:
    if not plan.commands:
        return
    run_cache, summaries = cache.Cache(workspace, plan), Path(workspace.root, ".turbo", "runs")
    shutil.rmtree(summaries, ignore_errors=True)
    turbo = Tool(workspace, _ENV)
    exit = turbo.execute([*plan.commands[0], f"--cache-dir={run_cache.folder}"])
    # A task that calls turbo itself may leave a summary too, but before this run's.
    newest = max(map(str, summaries.glob("*.json")), key=os.path.getmtime, default=None)
    results = report.trusted_results(plan, read_report(plan, newest, exit), exit)
    yield from run_cache.share_if_passed(results)


def read_report(plan: Plan, path: str | None, exit: ToolExit) -> RunnerReport:
    if path is None or exit.was_killed:
        return report.MISSING
    return report.read(path, _report)


def _package(item: dict[str, Any]) -> _Package:
    return _Package(
        folder=item["path"],
        scripts=tuple(task["name"] for task in item["tasks"]["items"] if task["script"]),
        uses=frozenset(other["name"] for other in item["allDependencies"]["items"]) - {_ROOT},
    )


def _task(task: dict[str, Any]) -> _TurboTask:
    definition, folder = task["resolvedTaskDefinition"], task.get("directory", "")
    package = task.get("package", _ROOT)

    def from_root(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path))

    # turbo does not say whether `$TURBO_DEFAULT$`, the whole package, is among them.
    globs = [".", *(glob for glob in definition["inputs"] if not glob.startswith("!"))]
    return _TurboTask(
        id=task["taskId"],
        package=package,
        needs=tuple(map(name_of, task["dependencies"])),
        inputs=frozenset(map(from_root, task["inputs"])),
        globs=tuple(map(from_root, globs)),
        real=task["command"] != "<NONEXISTENT>",
        endless=definition["persistent"] or definition["interactive"] or bool(task.get("with")),
        reads_everything=package == _ROOT,
    )


def _unhashed(
    packages: dict[str, _Package], tasks: dict[str, _TurboTask], whole: Graph, tested: set[str]
) -> set[str]:
    """Packages that a task uses but does not hash, because its `dependsOn` lacks a `^`."""
    found: set[str] = set()
    for name in tested:
        if uses := packages[tasks[name].package].uses - found:
            found |= uses - {tasks[need].package for need in with_needs(whole, [name])}
    return found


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
