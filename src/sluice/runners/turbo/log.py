"""Parses turbo's log.

api:build: cache miss, executing 8f134e1dced23767      it starts
api:build: build: working                              its output
api#build:  ERROR  command (...) exited (3)            it has failed; a pass has no line
"""

import re

from sluice.runners.lines import COLOURS, after_prefix, mark_first_line, uncoloured
from sluice.runners.protocol import Mark, Plan, Section

_FIRST_LINE = r"cache (hit|miss|bypass)\b[a-z ,()]* [0-9a-f]{16}\s*"


def name_of(task_id: str) -> str:
    """turbo writes a task as `api#build`, and sluice as `api:build`."""
    return task_id.replace("#", ":", 1)


def needles(plan: Plan) -> tuple[bytes, ...]:
    return (b"cache ", b"ERROR ")


def update_marks(plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
    label, _, rest = uncoloured(line).partition(": ")
    if found := re.fullmatch(_FIRST_LINE, rest):
        first = Mark("replayed") if found[1] == "hit" else Mark("started", end)
        mark_first_line(plan, label, first, marks)
    elif "#" in label and rest.startswith(" ERROR  command") and name_of(label) in marks:
        marks[name_of(label)] = marks[name_of(label)]._replace(state="failed")


def section(plan: Plan, task: str) -> Section:
    return Section(f"{task}:")


def output_of(plan: Plan, task: str, line: str) -> str | None:
    output = after_prefix(rf"{COLOURS}{re.escape(task)}:{COLOURS} (?:\x1b\[0m)?", line)
    return None if output is None or re.fullmatch(_FIRST_LINE, uncoloured(output)) else output
