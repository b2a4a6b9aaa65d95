"""Prints answers and errors, as text or as JSON."""

import json
import os
import sqlite3
import sys

from sluice.errors import Exit, SluiceError
from sluice.text import plain


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def report(error: Exception, as_json: bool) -> int:
    if os.environ.get("SLUICE_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    known = error if isinstance(error, SluiceError) else _explain(error)
    if as_json:
        print_json({"error": {"kind": known.kind, "message": known.message, "next": known.next}})
    else:
        lines = [f"sluice: {known.message}", *(f"next: {step}" for step in known.next)]
        print(plain("\n".join(lines)), file=sys.stderr)
    return known.code


def _explain(error: Exception) -> SluiceError:
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        kind, message = "system", f"{error.strerror or error}{where}"
    elif isinstance(error, sqlite3.Error):
        kind, message = "store", f"the queue's store cannot be used: {error}"
    else:
        kind = "internal"
        message = f"a bug in sluice: {error!r}; SLUICE_DEBUG=1 prints a traceback to report"
    return SluiceError(kind, message, ["sluice doctor"], Exit.INTERNAL)
