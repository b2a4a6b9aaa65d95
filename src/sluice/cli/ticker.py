"""Shows a waiter's progress on standard error."""

import time
from typing import Protocol, TextIO

from sluice.views import wording
from sluice.views.branch import Standing

_QUIET_SECS = 60.0


class Ticker(Protocol):
    def show(self, standing: Standing) -> None:
        """Called about once a second."""

    def close(self) -> None: ...


def ticker_for(stream: TextIO) -> Ticker:
    return LineTicker(stream)


class LineTicker:
    """Prints when something changes, and otherwise once a minute: agents pay for every line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._place: object = None
        self._tasks: object = None
        self._printed_at = 0.0
        self._prints = 0

    def show(self, standing: Standing) -> None:
        combination, why = standing.combination, wording.reason(standing)
        place = wording.state_phrase(standing), why, standing.estimate.overdue
        progress = combination and combination.progress
        tasks = progress and [task.state for task in progress.tasks]
        quiet = time.monotonic() - self._printed_at
        # Hundreds of tasks change all the time, so their news is spaced out more and more.
        news = tasks != self._tasks and quiet >= min(_QUIET_SECS, self._prints - 10)
        if place != self._place or quiet >= _QUIET_SECS:
            lines = [
                wording.headline(standing),
                combination and wording.progress_line(combination),
                why,
            ]
        elif news and combination:
            lines = [wording.progress_line(combination)]
        else:
            return
        print("\n".join(filter(None, lines)), file=self._stream, flush=True)
        self._place, self._tasks, self._printed_at = place, tasks, time.monotonic()
        self._prints += 1

    def close(self) -> None:
        pass
