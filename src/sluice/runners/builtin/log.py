"""Parses the built-in runner's log. `relay.py` shows the format."""

import re

from sluice.runners import relay
from sluice.runners.protocol import Mark, Plan, Section

_STARTED = f"{relay.OWN}started "
_ENDED = rf"{relay.OWN}(passed|failed|stopped) (.+) \([^(]*\)"


def needles(plan: Plan) -> tuple[bytes, ...]:
    return (relay.OWN.encode(),)


def update_marks(plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
    if line.startswith(_STARTED) and (name := line[len(_STARTED) :]) in marks:
        marks[name] = Mark("running", end)
    elif (found := re.fullmatch(_ENDED, line)) and (name := found[2]) in marks:
        how = found[1]
        marks[name] = Mark(
            "passed" if how == "passed" else "failed" if how == "failed" else "ended",
            marks[name].start_end,
        )


def section(plan: Plan, task: str) -> Section:
    return Section(relay.prefix_of(task))


def output_of(plan: Plan, task: str, line: str) -> str | None:
    return relay.without_prefix(task, line)
