"""Shows the progress of a wait on standard error."""

import os
import time
from typing import Protocol, TextIO

from sluice.views import wording
from sluice.views.reader import SubmissionView

_QUIET_SECS = 60.0


class Ticker(Protocol):
    def show(self, view: SubmissionView) -> None:
        """Called about once a second."""

    def close(self) -> None: ...


def ticker_for(stream: TextIO) -> Ticker:
    return LiveTicker(stream) if can_redraw(stream) else LineTicker(stream)


def can_redraw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


class LiveTicker:
    """Redraws in place. Rich is slow to load, so a wait that ends at once never loads it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._display: Ticker | None = None

    def show(self, view: SubmissionView) -> None:
        if not _in_foreground(self._stream):
            return  # after `sluice submit &`, it would draw over whatever the user does next
        if self._display is None:
            from sluice.frontends.board.terminal.waiter import Display

            self._display = Display(self._stream)
        self._display.show(view)

    def close(self) -> None:
        if self._display and _in_foreground(self._stream):
            self._display.close()


class LineTicker:
    """Prints when something changes, and otherwise once a minute: agents pay for every line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._headline: object = None
        self._tasks: object = None
        self._printed_at = 0.0
        self._prints = 0

    def show(self, view: SubmissionView) -> None:
        run, why = view.run_view, wording.reason(view)
        headline = wording.state_phrase(view), why, view.estimate.overdue
        progress = run and run.progress
        tasks = progress and [task.state for task in progress.tasks]
        quiet = time.monotonic() - self._printed_at
        # With hundreds of tasks, some change every second. Report them less and less often.
        tasks_due = tasks != self._tasks and quiet >= min(_QUIET_SECS, self._prints - 10)
        if headline != self._headline or quiet >= _QUIET_SECS:
            lines = [wording.headline(view), run and wording.progress_line(run), why]
        elif tasks_due and run:
            lines = [wording.progress_line(run)]
        else:
            return
        print("\n".join(filter(None, lines)), file=self._stream, flush=True)
        self._headline, self._tasks, self._printed_at = headline, tasks, time.monotonic()
        self._prints += 1

    def close(self) -> None:
        pass


def _in_foreground(terminal: TextIO) -> bool:
    try:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return True  # it is not this process's controlling terminal, so there are no jobs on it
