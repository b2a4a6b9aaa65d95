"""Turns a runner's task graph into a plan, the same way for every runner."""

import os
from collections.abc import Collection, Iterable, Mapping

from sluice.model import graphs
from sluice.model.graphs import closure
from sluice.runners.protocol import Plan, PlannedTask, Workspace
from sluice.runners.relay import say
from sluice.system import host

Graph = Mapping[str, PlannedTask]


def make_plan(workspace: Workspace, graph: Graph, wanted: Iterable[str], version: str = "") -> Plan:
    """Plan those of `wanted` that exist, with their needs, and say so in the log."""
    chosen = {name for name in wanted if name in graph}
    executed = with_needs(graph, chosen - workspace.passed)
    planned = chosen | executed
    tasks = tuple(
        PlannedTask(
            name,
            needs=tuple(need for need in graph[name].needs if need in planned),
            after=tuple(other for other in graph[name].after if other in planned),
            replayed=name not in executed,
        )
        for name in graph
        if name in planned
    )
    say(summary(tasks))
    policy = workspace.policy
    return Plan(policy.runner, tasks, policy.jobs or host.cores(), version, os.fstat(1).st_size)


def with_needs(graph: Graph, names: Iterable[str]) -> set[str]:
    return set(closure(names, lambda name: graph[name].needs))


def with_dependents(graph: Graph, names: Iterable[str]) -> set[str]:
    dependents: dict[str, list[str]] = {name: [] for name in graph}
    for task in graph.values():
        for need in task.needs:
            dependents[need].append(task.name)
    return set(closure((name for name in names if name in graph), dependents.__getitem__))


def restricted(graph: Graph, kept: Collection[str]) -> Graph:
    """Only the `kept` tasks. One that needed another takes on that one's needs."""

    def needs(name: str) -> tuple[str, ...]:
        seen = closure(graph[name].needs, lambda need: () if need in kept else graph[need].needs)
        return tuple(sorted(need for need in seen if need in kept))

    return {name: PlannedTask(name, needs(name)) for name in sorted(kept)}


def start_order(plan: Plan, preferred: Iterable[str]) -> list[str]:
    """The tasks to execute."""
    waits = {task.name: task.needs + task.after for task in plan.tasks if not task.replayed}
    return graphs.start_order(waits, preferred)


def summary(tasks: tuple[PlannedTask, ...]) -> str:
    replayed = sum(task.replayed for task in tasks)
    executed = len(tasks) - replayed
    if not tasks:
        return "no task is affected, so there is nothing to test"
    already = f", {replayed} passed already" if replayed else ""
    return f"{executed} task{'s' * (executed != 1)} to run{already}"
