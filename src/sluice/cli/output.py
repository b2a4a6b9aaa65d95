"""Prints answers and errors, as text or as JSON."""

import json
import os
import re
import sqlite3
import sys
from typing import TextIO

from sluice.errors import Exit, SluiceError
from sluice.text import plain

_COLOURS = {"landed": 32, "passed": 32, "failed": 31, "error": 31, "conflict": 33, "testing": 36}


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


def in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_lines(lines: list[str]) -> None:
    text = "\n".join(lines)
    if in_colour(sys.stdout):
        text = re.sub(rf"(?<= · )({'|'.join(_COLOURS)})\b", _paint, text)
    print(text)


def _paint(word: re.Match[str]) -> str:
    return f"\x1b[1;{_COLOURS[word[0]]}m{word[0]}\x1b[0m"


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
