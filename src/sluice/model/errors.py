"""Errors that users are meant to read, and the exit codes that scripts rely on."""

from collections.abc import Sequence


class ExitCode:
    OK = 0
    BLAMED = 1
    REFUSED = 2
    INTERNAL = 3
    WITHDRAWN = 4
    TIMED_OUT = 5
    USAGE = 64
    INTERRUPTED = 130


class SluiceError(Exception):
    """Says what happened and what to try next. `kind` is the stable name that JSON carries."""

    def __init__(
        self, kind: str, message: str, next: Sequence[str] = (), code: int = ExitCode.REFUSED
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.next = tuple(next)
        self.code = code


class SentBack(SluiceError):
    """What is wrong lies in one submission, and `next` has its cure."""
