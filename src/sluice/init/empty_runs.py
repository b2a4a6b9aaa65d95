"""Tells from a test task's output that it ran no test. Many runners exit 0 then."""

import re
from collections.abc import Iterable

from sluice.runners.lines import uncoloured

# What a runner prints if it ran no test, and if it ran some.
_PATTERNS = {
    "unittest, Django": (r"\bRan 0 tests\b", r"\bRan [1-9]\d* tests?\b"),
    "pytest": (r"\bno tests ran in\b", r"\b[1-9]\d* passed\b"),
    "Jest, Vitest": (r"\bNo (tests|test files) found\b", r"\b[1-9]\d* passed\b"),
    "Mocha": (r"\b0 passing\b", r"\b[1-9]\d* passing\b"),
    "node": (r"[#\u2139] tests 0$", r"[#\u2139] tests [1-9]"),
    "cargo": (r"\brunning 0 tests$", r"\brunning [1-9]\d* tests?$"),
    "go": (r"\[no (test files|tests to run)\]$", r"^ok\s.*[^]]$"),
    "Maven": (r"\bNo tests to run\b|\bTests run: 0\b", r"\bTests run: [1-9]"),
    "Gradle": (r":test NO-SOURCE$", r"> Task \S*(:t|T)est( FROM-CACHE| UP-TO-DATE)?$"),
}
_NONE, _SOME = (re.compile("|".join(column)) for column in zip(*_PATTERNS.values(), strict=True))


def ran_no_test(lines: Iterable[str]) -> bool:
    """One empty package or workspace among others does not count."""
    saw_none = False
    for line in lines:
        text = uncoloured(line).rstrip()
        if _SOME.search(text):
            return False
        saw_none = saw_none or bool(_NONE.search(text))
    return saw_none
