"""Helpers for the log parsers."""

import re

from sluice.runners.protocol import Mark, Plan

COLOURS = r"(?:\x1b\[[0-9;]*m)*"


def uncoloured(line: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", line) if "\x1b" in line else line


def after_prefix(pattern: str, line: str) -> str | None:
    found = re.match(pattern, line)
    return line[found.end() :] if found else None


def needs_of(plan: Plan, name: str) -> tuple[str, ...]:
    return next(task.needs for task in plan.tasks if task.name == name)


def mark_first_line(plan: Plan, name: str, mark: Mark, marks: dict[str, Mark]) -> None:
    """For a runner that prints nothing when a task passes.

    It starts a task only after the task's needs have passed, so mark those too.
    """
    if name in marks and marks[name].state == "waiting":
        marks[name] = mark
        for need in needs_of(plan, name):
            if marks[need].state == "started":
                marks[need] = marks[need]._replace(state="passed")
