"""Parses the log of moon 2.x and 1.x.

▮▮▮▮ web:e2e (8cee81c4)               it starts
  web:e2e | e2e: working              its output; with no prefix if it is the only task
▮▮▮▮ web:e2e (2s 5ms, 8cee81c4)       it has ended, well or badly
"""

import re

from sluice.runners.lines import COLOURS, after_prefix, needs_of, uncoloured
from sluice.runners.protocol import Mark, Plan, Section

_CHECKPOINT = r"(?:▮{4}|▪{4}) ([^\s▮▪]+)(?: \(([^()]*)\))?$"
_SUMMARY = r"Tasks: \d+ \w+.*| Time: \d.*"


def needles(plan: Plan) -> tuple[bytes, ...]:
    return ("▪".encode() if plan.version.startswith("1.") else "▮".encode(),)


def update_marks(plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
    line = uncoloured(line)
    found = re.search(_CHECKPOINT, line)
    if not found or found[1] not in marks:
        return
    name, notes = found[1], (found[2] or "").split(", ")
    before, known = line[: found.start()], marks[name]
    # 2.x writes a checkpoint straight after a task's unfinished line. After a bare prefix, it is
    # the task's own text.
    if before and (before.endswith("| ") or plan.version.startswith("1.")):
        return
    digest = notes.pop() if re.fullmatch(r"[0-9a-f]{8}|", notes[-1]) else ""
    if known.state == "running":
        if digest == known.token and any(note[:1].isdigit() for note in notes):
            marks[name] = Mark("ended", known.start_end)
    elif known.state == "waiting":
        if before and not (digest and _could_start(plan, name, marks)):
            return
        if not notes:
            marks[name] = Mark("running", end, digest)
        elif notes[0].startswith("cached"):
            marks[name] = Mark("replayed")
        elif notes[0] == "no op":
            marks[name] = Mark("passed")


def section(plan: Plan, task: str) -> Section:
    from sluice.runners.planning import summary

    # What a task writes to standard error can overtake its start line.
    return Section("", summary(plan.tasks)) if _is_alone(plan, task) else Section(task)


def output_of(plan: Plan, task: str, line: str) -> str | None:
    if _is_alone(plan, task):
        bare = uncoloured(line).rstrip("\r\n")
        found = re.search(_CHECKPOINT, bare)
        if found and found[1] == task:
            return bare[: found.start()] + line[len(line.rstrip("\n")) :] if found.start() else None
        return None if re.fullmatch(_SUMMARY, bare) else line
    return after_prefix(rf" *{COLOURS} *{re.escape(task)}{COLOURS} {COLOURS}\|{COLOURS} ?", line)


def _could_start(plan: Plan, name: str, marks: dict[str, Mark]) -> bool:
    return all(marks[need].state not in ("waiting", "running") for need in needs_of(plan, name))


def _is_alone(plan: Plan, task: str) -> bool:
    executed = (planned.name for planned in plan.tasks if not planned.replayed)
    return next(executed, None) == task and next(executed, None) is None
