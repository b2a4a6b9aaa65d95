"""A part of a run's log, found by offset, so that a log of any size opens at its end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from sluice.executors.folder import RunFolder
from sluice.model.graphs import SETUP
from sluice.runners.lines import uncoloured
from sluice.runners.protocol import Plan, Section, load_log_parser
from sluice.views import logs

_BLOCK = 64 * 1024
"""Also the longest line: one that is longer comes in parts."""
_MAX_LINES, _MAX_TEXT = 500, 128 * 1024
_MAX_SEARCHED = 64 * 1024**2


class Window(NamedTuple):
    start: int = 0
    end: int = 0
    lines: tuple[str, ...] = ()
    """Without their line ends. There may be none, though there are more beyond."""
    at_start: bool = True
    at_end: bool = True
    unfinished: str = ""
    """What follows `end` with no line end yet. A later window has it again."""


class Pager:
    """Pages through all of one run's output, or one task's. Keep it: it remembers its bounds."""

    def __init__(self, folder: RunFolder, task: str | None) -> None:
        self._folder, self._task = folder, task
        self._plan: Plan | None = None
        self._section = Section("")
        self._opened: int | None = None
        self._closed: int | None = None
        self._searched = 0

    def before(self, offset: int | None) -> Window:
        """The lines that end at `offset`, or at the end of the log."""
        return self._read(offset, backwards=True)

    def after(self, offset: int) -> Window:
        return self._read(offset, backwards=False)

    def _read(self, offset: int | None, backwards: bool) -> Window:
        with suppress(FileNotFoundError), open(self._folder.log, "rb", buffering=0) as log:
            first, limit = self._bounds(log)
            last, rest = _whole_lines_end(log, first, limit)
            origin = reached = last if offset is None else min(max(offset, first), last)
            kept: list[str] = []
            size = 0
            blocks = _backwards(log, first, origin) if backwards else _forwards(log, origin, last)
            for reached, line in self._lines(blocks, backwards):
                if line is not None:
                    kept.append(line)
                    size += len(line)
                is_full = len(kept) >= _MAX_LINES or size >= _MAX_TEXT
                if is_full or abs(reached - origin) >= _MAX_SEARCHED:
                    break
            start, end = sorted((origin, reached))
            lines = tuple(reversed(kept) if backwards else kept)
            unfinished = self._task_text(rest) if rest and end == last else None
            return Window(start, end, lines, start == first, end == last, unfinished or "")
        return Window()  # the run has yet to print anything

    def _lines(
        self, blocks: Iterator[tuple[int, bytes]], backwards: bool
    ) -> Iterator[tuple[int, str | None]]:
        """How far the reading has got, and the line that it passed if that is one to show."""
        needle = self._section.needle.encode()
        for start, block in blocks:
            lines = _split(start, block) if needle in block else []
            for at, line in reversed(lines) if backwards else lines:
                yield at if backwards else at + len(line), self._task_text(line)
            yield start if backwards else start + len(block), None

    def _task_text(self, line: bytes) -> str | None:
        text = line.decode(errors="replace").removesuffix("\n")
        if self._plan is None or self._task is None:
            return text
        return load_log_parser(self._plan.runner).output_of(self._plan, self._task, text)

    def _bounds(self, log: BinaryIO) -> tuple[int, int]:
        size = os.fstat(log.fileno()).st_size
        if self._task is None:
            return 0, size
        plan = self._plan or self._folder.plan()
        if self._task == SETUP:
            return 0, plan.log_start if plan else size
        if plan is None:
            return 0, 0
        if self._plan is None:
            logs.require_task(plan, self._task)
            self._plan, self._searched = plan, plan.log_start
            self._section = load_log_parser(plan.runner).section(plan, self._task)
        if not self._section.opener:
            return plan.log_start, size
        self._find_section(log, _whole_lines_end(log, self._searched, size)[0])
        return (0, 0) if self._opened is None else (self._opened, self._closed or size)

    def _find_section(self, log: BinaryIO, end: int) -> None:
        """Carries on from where it last stopped, so no part of the log is searched twice."""
        for start, block in _forwards(log, self._searched, end):
            if not self._markers():
                return
            self._searched = start + len(block)
            text = uncoloured(block.decode(errors="replace"))
            if not any(marker in text for marker in self._markers()):
                continue
            for at, line in _split(start, block):
                if uncoloured(line.decode(errors="replace")).rstrip().endswith(self._markers()):
                    if self._opened is None:
                        self._opened = at + len(line)
                    else:
                        self._closed = at

    def _markers(self) -> tuple[str, ...]:
        """The line endings to search for next."""
        if self._opened is None:
            return (self._section.opener,)
        return self._section.closers if self._closed is None else ()


def _whole_lines_end(log: BinaryIO, first: int, limit: int) -> tuple[int, bytes]:
    """Where the last whole line ends, and what follows it."""
    block = _bytes(log, max(first, limit - _BLOCK), limit)
    rest = block[block.rfind(b"\n") + 1 :]
    return (limit, b"") if len(rest) == _BLOCK else (limit - len(rest), rest)


def _forwards(log: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Blocks of whole lines, each with its offset."""
    while block := _bytes(log, start, min(end, start + _BLOCK)):
        block = block[: block.rfind(b"\n") + 1] or block
        yield start, block
        start += len(block)


def _backwards(log: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    while block := _bytes(log, max(start, end - _BLOCK), end):
        if end - len(block) > start:
            block = block[block.find(b"\n") + 1 :] or block
        end -= len(block)
        yield end, block


def _bytes(log: BinaryIO, start: int, end: int) -> bytes:
    return os.pread(log.fileno(), max(0, end - start), start)


def _split(start: int, block: bytes) -> list[tuple[int, bytes]]:
    lines, at = [], 0
    while at < len(block):
        end = block.find(b"\n", at) + 1 or len(block)
        lines.append((start + at, block[at:end]))
        at = end
    return lines
