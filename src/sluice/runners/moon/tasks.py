"""Asks moon for its tasks, and plans those that a combination affects."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from sluice.runners import cache, selection
from sluice.runners.moon.globs import compile_inputs
from sluice.runners.planning import Graph, make_plan, start_order, with_dependents, with_needs
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.tool import Tool, require_settings

SETTINGS = {"MOON_DAEMON": "false", "MOON_TELEMETRY": "false"}
_OWN_CACHE = rb"(?i)remote\W*[:={\]]|WorktreeCache|casOutputs|ignorePatterns|extends"


class _Task(NamedTuple):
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

    def query(*args: str, input: str = "") -> dict[str, Any]:
        answer = moon.json("query", "tasks", *["--json"] * old, *args, input=input)
        return {task["target"]: task for of in answer["tasks"].values() for task in of.values()}

    def affected(changed: list[str]) -> set[str]:
        lines = "\n".join(filter(_is_listable, changed))
        found = query("--affected", "--downstream", "deep", input=lines) if lines else {}
        return found.keys() | {name for name in tasks if tasks[name].in_ci == "always"}

    with moon.asking(version):
        # Only the graph lists internal tasks, and only the query expands inputs.
        answer = moon.json("task-graph", "--json")
        nodes = answer["data"].values() if "data" in answer else answer["graph"]["nodes"]
        tasks = {node["target"]: _task(node) for node in nodes}
        graph = {name: PlannedTask(name, tasks[name].needs) for name in sorted(tasks)}
        usual = [n for n, t in tasks.items() if t.in_ci not in (False, "skip") and not t.internal]
        endless = {name for name, task in tasks.items() if task.endless}
        tested = selection.tested(workspace, graph, usual, endless)
        covers = _inputs([task for name, task in query().items() if name in tested])
        wanted = selection.wanted(workspace, graph, tested, selection.Claims(covers, affected))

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
    key = cache.key(workspace, version, covers) if safe else ""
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


def _task(node: dict[str, Any]) -> _Task:
    needs, options = node.get("deps", ()), node["options"]
    return _Task(
        needs=tuple(dict.fromkeys(need["target"] for need in needs)),
        in_ci=options["runInCI"],
        internal=options["internal"],
        endless=options["persistent"] or options["interactive"],
        cached=options["cache"] is not False,
        hashes_needs=all(need.get("cacheStrategy", "hash") == "hash" for need in needs),
    )


def _inputs(tasks: list[dict[str, Any]]) -> Callable[[str], bool]:
    """Whether any of these tasks names a file as an input. A glob for all files names none."""
    by_folder: dict[str, set[re.Pattern[str]]] = {}
    for task in tasks:
        files = list(task.get("inputFiles", ()))
        globs = [glob for glob in task.get("inputGlobs", ()) if glob not in ("**/*", "**")]
        pattern = compile_inputs(files, globs)
        for path in files + [glob for glob in globs if not glob.startswith("!")]:
            fixed = re.split(r"[^/]*[*?{\[<(]", path)[0].rstrip("/")
            by_folder.setdefault(fixed, set()).add(pattern)

    def covers(path: str) -> bool:
        parts = path.split("/")
        if "node_modules" in parts or not _is_listable(path):
            return False
        folders = ("/".join(parts[:depth]) for depth in range(len(parts), -1, -1))
        return any(p.match(path) for folder in folders for p in by_folder.get(folder, ()))

    return covers


def _is_listable(path: str) -> bool:
    """moon reads changed files as lines of UTF-8, or as JSON if they begin with a brace."""
    return path.isprintable() and path == path.strip() and not path.startswith("{")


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
