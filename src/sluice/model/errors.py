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


def explain(error: Exception, where_traceback: str) -> SluiceError:
    """Any error as one that users can read. Its kind is `internal` if it is a bug."""
    import sqlite3  # `submit` loads this module before it starts the driver

    if isinstance(error, SluiceError):
        return error
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        kind, message = "system", f"{where}{error.strerror or error}"
    elif isinstance(error, sqlite3.Error):
        kind, message = "store", f"the queue's store cannot be used: {error}"
    else:
        kind, message = "internal", f"a bug in sluice: {error!r}; {where_traceback}"
    return SluiceError(kind, message, ["sluice doctor"], ExitCode.INTERNAL)
