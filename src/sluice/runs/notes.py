"""Notes of how long the log was at which time, from which views tell when a task began."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress

from sluice import durations

NAME = "out.times"
_NOTE = rb"([1-9]\d{0,17}) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"


class Notes:
    """The write side. It falls silent for good once its notes are lost or changed, because the
    next note would pass for the start of every task before it."""

    def __init__(self, run_dir: str) -> None:
        self._path = os.path.join(run_dir, NAME)
        self._length = 0
        self._quiet_until = float("-inf")
        self._written = 0
        self._spoilt = False

    def observe(self, length: int, monotonic: float, now: float, last: bool = False) -> None:
        if self._spoilt or not length:
            return
        if last or (length > self._length and monotonic >= self._quiet_until):
            self._length, self._quiet_until = length, monotonic + 1
            self._spoilt = not self._append(f"{length} {durations.rfc3339(now)}\n".encode())

    def _append(self, note: bytes) -> bool:
        with suppress(OSError), open(self._path, "ab", buffering=0) as file:
            if file.tell() == self._written:
                self._written += len(note)
                return file.write(note) == len(note)
        return False


def times_at(run_dir: str, offsets: Iterable[int]) -> dict[int, float]:
    """When the log reached each offset, in seconds since the epoch, where the notes can tell."""
    try:
        with open(os.path.join(run_dir, NAME), "rb") as file:
            lines = file.read().split(b"\n")[:-1]
    except OSError:
        return {}
    times = {}
    for offset in offsets:
        # The search lands between a shorter note and one long enough, whatever lies elsewhere.
        place = bisect_left(lines, offset, key=_length)
        around = [_parse(line) for line in lines[max(0, place - 1) : place + 2]]
        notes = [note for note in around if note]
        if place < len(lines) and len(notes) == len(around) and _in_order(notes):
            times[offset] = notes[min(place, 1)][1]
    return times


def _length(line: bytes) -> float:
    match = re.fullmatch(_NOTE, line)
    return int(match[1]) if match else float("inf")


def _parse(line: bytes) -> tuple[int, float] | None:
    from datetime import datetime

    if match := re.fullmatch(_NOTE, line):
        with suppress(ValueError):
            return int(match[1]), datetime.fromisoformat(match[2].decode()).timestamp()
    return None


def _in_order(notes: list[tuple[int, float]]) -> bool:
    return all(list(column) == sorted(column) for column in zip(*notes, strict=True))
