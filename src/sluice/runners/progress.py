"""Reads how far a run has got from its log, for any runner, never the same bytes twice."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from sluice.runners.protocol import Mark, Plan, load_log_parser

_BLOCK = 256 * 1024
_LINE_END = 4096
"""How much of an overlong line is read. A runner may append its own line to a task's."""
_WAITING = Mark("waiting")


class LogCursor(NamedTuple):
    offset: int = 0
    marks: Mapping[str, Mark] = MappingProxyType({})
    """A task with no mark is waiting."""

    def to_json(self) -> dict[str, Any]:
        return {"offset": self.offset, "marks": {name: [*m] for name, m in self.marks.items()}}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "LogCursor":
        return cls(int(data["offset"]), {name: Mark(*m) for name, m in data["marks"].items()})


def advance(plan: Plan, log_path: str, cursor: LogCursor) -> LogCursor:
    """The cursor after every whole line that the log now has."""
    parser = load_log_parser(plan.runner)
    needles = parser.needles(plan)
    marks = {t.name: cursor.marks.get(t.name, _WAITING) for t in plan.tasks if not t.replayed}
    offset = max(cursor.offset, plan.log_start)
    try:
        with open(log_path, "rb", buffering=0) as log:
            length = log.seek(0, 2)  # a log may grow as fast as it is read
            while offset < length:
                log.seek(offset)
                block = log.read(_BLOCK)
                whole = block.rfind(b"\n") + 1
                if not whole and len(block) < _BLOCK:
                    break
                for start, end in _lines_with(needles, block, whole):
                    line = block[max(start, end - _LINE_END) : end].decode(errors="replace")
                    parser.update_marks(plan, line.rstrip("\r\n"), offset + end, marks)
                offset += whole or _BLOCK - _LINE_END
    except OSError:
        return cursor
    marks |= {task.name: Mark("replayed") for task in plan.tasks if task.replayed}
    return LogCursor(offset, {name: mark for name, mark in marks.items() if mark != _WAITING})


def _lines_with(needles: tuple[bytes, ...], block: bytes, length: int) -> list[tuple[int, int]]:
    return sorted({span for needle in needles for span in _spans(needle, block, length)})


def _spans(needle: bytes, block: bytes, length: int) -> Iterator[tuple[int, int]]:
    end = 0
    # Looking for one byte is memchr, many times faster than looking for several.
    while (first := block.find(needle[0], end, length)) >= 0:
        if (at := block.find(needle, first, length)) < 0:
            return
        end = block.index(b"\n", at) + 1
        yield block.rfind(b"\n", 0, at) + 1, end
