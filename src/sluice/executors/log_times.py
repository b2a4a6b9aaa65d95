"""Notes of how long the log was at which time, from which views tell when a task began.

A lost line or a changed digit leaves notes that look sound, so each has a seal in a second file:
a checksum of it and the note before it.
"""

import os
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress

from sluice.model import durations

NOTES = "out.times"
SEALS = "out.seals"
_NOTE = rb"([1-9]\d{0,17}) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"


class LogTimes:
    def __init__(self, run_dir: str) -> None:
        self._run_dir = run_dir
        self._length = 0
        self._quiet_until = float("-inf")
        self._previous = b""

    def observe(self, length: int, monotonic: float, now: float, last: bool = False) -> None:
        if length and (last or (length > self._length and monotonic >= self._quiet_until)):
            note = f"{length} {durations.rfc3339(now)}".encode()
            with suppress(OSError):  # they are only for display
                self._append(SEALS, _seal([self._previous, note]))
                self._append(NOTES, note + b"\n")
            self._length, self._quiet_until, self._previous = length, monotonic + 1, note

    def _append(self, name: str, data: bytes) -> None:
        with open(os.path.join(self._run_dir, name), "ab") as file:
            file.write(data)


def times_at(run_dir: str, offsets: Iterable[int]) -> dict[int, float]:
    """When the log reached each offset, in seconds since the epoch, where the notes can tell."""
    lines = _read(run_dir, NOTES).split(b"\n")[:-1]
    seals = _read(run_dir, SEALS)
    times = {}
    for offset in offsets:
        # The search ends between a shorter note and one long enough, whatever lies elsewhere.
        place = bisect_left(lines, offset, key=_length)
        if place < len(lines) and (note := _parse(lines[place])):
            before = lines[place - 1] if place else b""
            sealed = _seal([before, lines[place]]) in seals
            if sealed or (not seals and _is_plausible(lines[max(0, place - 1) : place + 2])):
                times[offset] = note[1]
    return times


def _read(run_dir: str, name: str) -> bytes:
    with suppress(OSError), open(os.path.join(run_dir, name), "rb") as file:
        return file.read()
    return b""


def _seal(pair: list[bytes]) -> bytes:
    return b"%08x\n" % zlib.crc32(b"\n".join(pair))


def _length(line: bytes) -> int:
    match = re.fullmatch(_NOTE, line)
    return int(match[1]) if match else 0


def _parse(line: bytes) -> tuple[int, float] | None:
    from datetime import datetime

    if match := re.fullmatch(_NOTE, line):
        with suppress(ValueError):
            return int(match[1]), datetime.fromisoformat(match[2].decode()).timestamp()
    return None


def _is_plausible(lines: list[bytes]) -> bool:
    notes = [note for line in lines if (note := _parse(line))]
    in_order = all(list(column) == sorted(column) for column in zip(*notes, strict=True))
    return in_order and len(notes) == len(lines)
