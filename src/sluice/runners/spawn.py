"""Starts the processes of checks, and tells when a signal from outside has stopped them."""

import signal
import time
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL, Popen
from types import FrameType

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def spawn(
    argv: Sequence[str], root: str, env: Mapping[str, str], stdin: int = DEVNULL, output: int = 1
) -> Popen[bytes]:
    """Every command from the repository starts here: `install`, `setup`, tasks and runners.

    Each gets its own process group, so that `trap 'kill 0' EXIT` does not kill the job.
    """
    return Popen(
        argv, cwd=root, env=env, stdin=stdin, stdout=output, stderr=output, process_group=0
    )


class Interruption:
    """Records a SIGTERM. After one, exit codes mean nothing: a task may answer it with 0 or 1."""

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


def killing_signal(exit_code: int) -> str | None:
    """The signal that ended a process, unless it is one that a crash raises."""
    return signal.Signals(-exit_code).name if -exit_code in FROM_OUTSIDE else None
