"""Parses nx's log, in its `stream` style.

> nx run api:build          it starts; no line tells when it ends
api: build: working         output of one of that project's tasks
"""

import re

from sluice.runners.lines import COLOURS, after_prefix, mark_first_line, uncoloured
from sluice.runners.protocol import Mark, Plan, Section

_START = "> nx run "


def needles(plan: Plan) -> tuple[bytes, ...]:
    return (b"nx run",)


def update_marks(plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
    if found := re.fullmatch(rf"{_START}(\S+).*?(  \[.*cache.*\])?", uncoloured(line)):
        first = Mark("replayed") if found[2] else Mark("started", end)
        mark_first_line(plan, found[1].replace('"', ""), first, marks)


def section(plan: Plan, task: str) -> Section:
    dependents = tuple(_START + other.name for other in plan.tasks if task in other.needs)
    return Section(f"{_project(task)}:", _START + task, dependents)


def output_of(plan: Plan, task: str, line: str) -> str | None:
    return after_prefix(rf"{COLOURS}{re.escape(_project(task))}:{COLOURS} ", line)


def _project(task: str) -> str:
    return task.partition(":")[0]
