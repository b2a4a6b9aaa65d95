"""Notices that the run has been told to stop.

From then on an exit code means nothing: a task may answer SIGTERM with 0 or with 1.
"""

import signal
import time
from types import FrameType

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class Interruption:
    """Listens for SIGTERM, beside whatever handler the job has set."""

    happened: float | None = None
    """When, in seconds since the epoch."""

    def __enter__(self) -> "Interruption":
        self._previous = signal.signal(signal.SIGTERM, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if signal.getsignal(signal.SIGTERM) == self._note:
            signal.signal(signal.SIGTERM, self._previous)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.happened = self.happened or time.time()
        if callable(self._previous):
            self._previous(number, frame)


def killer(exit_code: int) -> str | None:
    """The signal that ended a process, unless it is one that a crash raises."""
    return signal.Signals(-exit_code).name if -exit_code in FROM_OUTSIDE else None
