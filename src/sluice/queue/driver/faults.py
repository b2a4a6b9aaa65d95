"""Puts a fault in the driver's loop into words for views, and spaces out the tries after it."""

import time
from collections.abc import Callable

from sluice.model.backoff import Backoff
from sluice.model.errors import explain
from sluice.system.heartbeat import LONGEST_RETRY, Problem


class RepeatedFault:
    """One thing that keeps failing."""

    def __init__(self, what: str, log: Callable[[str], None]) -> None:
        """`what` begins the message: `the driver cannot go on`."""
        self._what, self._log = what, log
        self.since = time.monotonic()
        self.backoff = Backoff(first=0.2, longest=LONGEST_RETRY)
        self.problem: Problem | None = None

    def note(self, error: Exception) -> None:
        cause = explain(error, "driver.log has the traceback")
        steps = cause.next if cause is error else ()
        problem = Problem(cause.kind, f"{self._what}: {cause.message}", steps)
        if problem != self.problem:
            self._log(f"{problem.message}; trying again")
            if cause.kind == "internal":
                import traceback

                self._log("".join(traceback.format_exception(error)))
        self.problem = problem
        self.backoff.note_failure(time.monotonic())
