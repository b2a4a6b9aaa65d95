"""Records how long the log was at which time, so that views can tell when a task began."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress

from sluice.model import durations
from sluice.system.files import read_or_empty

_FILE = "out.times"
_LINE = rb"([1-9]\d{0,17}) (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"


class LogTimes:
    def __init__(self, run_dir: str) -> None:
        self._path = os.path.join(run_dir, _FILE)
        self._length = 0
        self._quiet_until = float("-inf")

    def observe(self, length: int, monotonic: float, now: float, last: bool = False) -> None:
        if length and (last or (length > self._length and monotonic >= self._quiet_until)):
            with suppress(OSError), open(self._path, "a") as file:  # it is only for display
                file.write(f"{length} {durations.rfc3339(now)}\n")
            self._length, self._quiet_until = length, monotonic + 1


def times_at(run_dir: str, offsets: Iterable[int]) -> dict[int, float]:
    """When the log reached each offset, in seconds since the epoch, where that is known."""
    lines = read_or_empty(os.path.join(run_dir, _FILE)).split(b"\n")[:-1]
    times = {}
    for offset in offsets:
        index = bisect_left(lines, offset, key=_length)
        # If the line before is damaged, it may have been the right one.
        if index < len(lines) and (index == 0 or _length(lines[index - 1])):
            from datetime import datetime

            with suppress(ValueError):
                _, when = lines[index].decode().split()
                times[offset] = datetime.fromisoformat(when).timestamp()
    return times


def _length(line: bytes) -> int:
    match = re.fullmatch(_LINE, line)
    return int(match[1]) if match else 0
