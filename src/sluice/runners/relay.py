"""Copies tasks' output to the log, so that each line shows whose it is.

    sluice: started unit
      unit | 3 passed in 0.12s

Only sluice's own lines begin in the first column.
"""

import json
import os
import time

OWN = "sluice: "
LONGEST_LINE = 64 * 1024
HOLD_SECS = 0.25
"""How long an unfinished line is held back, so that it can be written whole."""


def prefix_of(task: str) -> str:
    # Quoted, the name `a | b` cannot be taken for output of `a`.
    label = json.dumps(task, ensure_ascii=False) if "|" in task or task[0] == '"' else task
    return f"  {label} | "


def without_prefix(task: str, line: str) -> str | None:
    prefix = prefix_of(task)
    return line[len(prefix) :].replace(f"\r{prefix}", "\r") if line.startswith(prefix) else None


def say(message: str) -> None:
    Log().say(message)


class Log:
    """Standard output. A line that one task left open is closed before another writes."""

    def __init__(self) -> None:
        self._open_prefix = b""
        self._column = 0

    def say(self, message: str) -> None:
        self.end_line()
        _write(f"{OWN}{message}\n".encode(errors="backslashreplace"))

    def output(self, prefix: bytes, data: bytes) -> None:
        if self._open_prefix != prefix or self._column >= LONGEST_LINE:
            self.end_line()
        if b"\r" in data:
            # A terminal would draw what follows a carriage return over the prefix.
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\r" + prefix)
        lead = b"" if self._open_prefix else prefix
        _write(lead + data[:-1].replace(b"\n", b"\n" + prefix) + data[-1:])
        unfinished = len(data) - data.rfind(b"\n") - 1
        self._column = unfinished + (self._column if unfinished == len(data) else 0)
        self._open_prefix = prefix if unfinished else b""

    def end_line(self) -> None:
        if self._open_prefix:
            _write(b"\n")
        self._open_prefix, self._column = b"", 0


class Relay:
    """One task's output on its way to the log."""

    def __init__(self, log: Log, task: str) -> None:
        self._log, self._prefix = log, prefix_of(task).encode()
        self._held = b""
        self.due: float | None = None
        """When, on the monotonic clock, to `flush` an unfinished line."""

    def feed(self, data: bytes) -> None:
        self._held += data
        if whole := self._held.rfind(b"\n") + 1:
            self._release(whole)
        if len(self._held) >= LONGEST_LINE:
            self._release(_last_character(self._held))
        if self._held and self.due is None:
            self.due = time.monotonic() + HOLD_SECS

    def flush(self) -> None:
        self._release(len(self._held))

    def _release(self, length: int) -> None:
        if length:
            self._log.output(self._prefix, self._held[:length])
        self._held, self.due = self._held[length:], None


def _last_character(data: bytes) -> int:
    """Where the last UTF-8 character begins; it may be incomplete."""
    return len(data) - next((back for back in (1, 2, 3) if data[-back] & 0xC0 != 0x80), 0)


def _write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]
