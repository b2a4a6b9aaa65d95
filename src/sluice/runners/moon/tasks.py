"""Asks moon for its tasks, and plans those that a combination affects."""

import os
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from sluice.git.trees import TreeChange
from sluice.runners import cache, declared, selection
from sluice.runners.moon.reach import Reach, is_listable
from sluice.runners.planning import Graph, make_plan, start_order, with_dependents, with_needs
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.tool import Tool, require_settings

SETTINGS = {"MOON_DAEMON": "false", "MOON_TELEMETRY": "false"}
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
    moon = Tool("moon", workspace, SETTINGS)
    version = moon.version((1, 32), 2)
    old = version.startswith("1.")
    # Whatever `keep` or `setup` left there could replay a task behind sluice's back.
    shutil.rmtree(cache_folder(workspace), ignore_errors=True)

    def query(kind: str, *args: str, input: str = "") -> Any:
        return moon.json("query", kind, *["--json"] * old, *args, input=input)[kind]

    def affected(changes: list[TreeChange]) -> set[str]:
        lines = "\n".join(change.path for change in changes if is_listable(change.path))
        answer = query("tasks", "--affected", "--downstream", "deep", input=lines) if lines else {}
        found = {task["target"] for of in answer.values() for task in of.values()}
        found |= {name for name in tested if tasks[name].in_ci == "always"}
        found |= declared.readers({name: reach.inputs[name] for name in unlisted}, changes)
        return found | reach.projects_of(changes)

    with moon.asking(version):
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
        # Whether moon lists these as affected depends on whether it takes itself to be in CI.
        unlisted = {name for name in tested if tasks[name].in_ci in (False, "only", "skip")}
        described |= {n: moon.json("task", n, "--json") for n in unlisted - described.keys()}
        reach = Reach(projects, described, {name: graph[name] for name in tested})
        claims = selection.Claims(reach.covers, affected, reach.inputs)
        wanted = selection.wanted(workspace, reach.graph, tested, claims)

    internal = {name for name, task in tasks.items() if task.internal}
    carriers = _carriers(graph, tested, internal, wanted - workspace.passed)
    workspace = workspace._replace(passed=workspace.passed - carriers)
    made = make_plan(workspace, graph, wanted | carriers, version)
    if not (names := start_order(made, workspace.order)):
        return made
    replayable = [tasks[name] for name in names if tasks[name].cached]
    # 1.x gives a task with `cache: false` no hash to pass on.
    hashed = (t.hashes_needs and all(tasks[n].cached for n in t.needs) for t in replayable)
    safe = all(hashed) and not _has_own_cache(workspace)
    key = cache.key(workspace, version, reach.is_hashed) if safe else ""
    # With CI set, `moon run` of 2.x would drop a `runInCI: false` task without a word.
    verb = ("run",) if old else ("exec", "--ignore-ci-checks")
    options = ("--concurrency", str(made.jobs), "--cache", "read-write" if key else "off")
    command = (*verb, *options, *(name for name in names if name not in internal))
    return made._replace(commands=(command,), cache_key=key)


def cache_folder(workspace: Workspace) -> str:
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


def _carriers(graph: Graph, tested: set[str], internal: set[str], names: set[str]) -> set[str]:
    """moon runs an internal task only as another's need, so find one for each that has none."""
    carriers: set[str] = set()
    reached = with_needs(graph, names - internal)
    for name in sorted(names & internal):
        if name not in reached and (able := tested & with_dependents(graph, [name]) - internal):
            carriers.add(min(able, key=lambda other: (len(with_needs(graph, [other])), other)))
            reached |= with_needs(graph, carriers)
    return carriers


def _has_own_cache(workspace: Workspace) -> bool:
    """Whether its settings may put the cache, or a hash, beyond the reach of `cache.key`."""
    files = Path(_settings_folder(workspace)).glob("workspace.*")
    return any(re.search(_OWN_CACHE, file.read_bytes()) for file in files)
