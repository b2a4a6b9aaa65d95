"""Prints answers and errors, as text or as JSON, on streams that may be closed, full or unread."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from sluice.model.errors import explain
from sluice.model.text import plain

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_COLOURS = {"landed": 32, "passed": 32, "failed": 31, "error": 31, "conflict": 33, "testing": 36}


class OutputLost(Exception):
    """Standard output cannot be written. Not an OSError, because libraries would catch that."""

    def __init__(self, reason: str, reader_left: bool) -> None:
        super().__init__(reason)
        self.reader_left = reader_left


class _GuardedFile(io.FileIO):
    """Writes all that it is given. From its first failure on, it drops everything."""

    def __init__(self, number: int) -> None:
        super().__init__(number, "w", closefd=False)
        self._was_terminal = self.isatty()
        self.lost: OutputLost | None = None
        self.raises = False

    def write(self, data: "ReadableBuffer", /) -> int:
        rest = whole = memoryview(data)
        while rest and not self.lost:
            try:
                rest = rest[os.write(self.fileno(), rest) :]
            except BlockingIOError:  # another program that shares it has made it non-blocking
                import select

                select.select([], [self], [])
            except OSError as error:
                left = isinstance(error, ConnectionError) or self._was_terminal
                self.lose(OutputLost(error.strerror or str(error), left))
        return len(whole)

    def lose(self, lost: OutputLost) -> None:
        self.lost = lost
        if self.raises:
            raise lost


def guard_streams() -> None:
    """From here on, a write that fails does not disturb the command or its exit code."""
    sys.stdout, sys.stderr = _guarded(sys.stdout, 1), _guarded(sys.stderr, 2)


def _guarded(stream: TextIO | None, number: int) -> TextIO:
    return io.TextIOWrapper(
        _GuardedFile(number),
        encoding=stream.encoding if stream else "utf-8",
        errors="backslashreplace",
        line_buffering=getattr(stream, "line_buffering", False),
        write_through=getattr(stream, "write_through", False),
    )


def _stdout_file() -> _GuardedFile:
    descriptor = sys.stdout.buffer
    assert isinstance(descriptor, _GuardedFile)
    return descriptor


def stop_when_lost(stop: bool) -> None:
    """Whether the first failure of standard output raises OutputLost."""
    _stdout_file().raises = stop


def delivered() -> bool:
    """Flush standard output, and tell whether it has taken all that was printed."""
    sys.stdout.flush()
    return _stdout_file().lost is None


def check_reader() -> None:
    """Notice that the reader has left even when there is nothing to write, as `tail -f` does."""
    import select

    sys.stdout.flush()
    (poller := select.poll()).register(sys.stdout, select.POLLOUT)
    if any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0)):
        _stdout_file().lose(OutputLost("the reader has left", reader_left=True))


def finish() -> None:
    """Say so if output was lost, unless its reader left, as `head` does on purpose."""
    stop_when_lost(False)
    sys.stdout.flush()
    if (lost := _stdout_file().lost) and not lost.reader_left:
        print(f"sluice: standard output could not be written: {lost}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_answer(as_json: bool, document: object, lines: Iterable[str]) -> None:
    if as_json:
        print_json(document)
    else:
        print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    if in_colour(sys.stdout):
        text = re.sub(rf"(?<= · )({'|'.join(_COLOURS)})\b", _paint, text)
    print(text)


def _paint(word: re.Match[str]) -> str:
    return f"\x1b[1;{_COLOURS[word[0]]}m{word[0]}\x1b[0m"


def report_error(error: Exception, as_json: bool) -> int:
    if os.environ.get("SLUICE_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    known = explain(error, "SLUICE_DEBUG=1 prints a traceback to report")
    if as_json:
        print_json({"error": {"kind": known.kind, "message": known.message, "next": known.next}})
    else:
        lines = [f"sluice: {known.message}", *(f"next: {step}" for step in known.next)]
        print(plain("\n".join(lines)), file=sys.stderr)
    return known.code
