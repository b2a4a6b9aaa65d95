"""Reads a TOML file of settings, with errors that name the key and what it should be."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable
from typing import Any, NoReturn

from sluice.model import durations
from sluice.model.text import one_line

Refuse = Callable[[str], NoReturn]
MAX_DEPTH = 16
"""The most parts in a dotted key, and the most lists and inline tables inside one another."""
# A string or a comment matches even if it is never closed, so that no text is read twice.
_TOKEN = (
    r'(?s)"""(?:[^"\\]|\\.|"(?!""))*"{0,5}|"(?:[^"\\\n]|\\.)*"?'
    r"|'''(?:[^']|'(?!''))*'{0,5}|'[^'\n]*'?"
    r"|#[^\n]*|[][{}.,=\n]"
)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0) -> str:
    import difflib

    return "".join(difflib.get_close_matches(word, list(choices), n=1, cutoff=cutoff))


class TomlTable:
    """One TOML table. Each getter checks its value, and calls `refuse` with what is wrong."""

    def __init__(self, values: dict[str, Any], refuse: Refuse, path: str = "") -> None:
        self.values = values
        self._refuse = refuse
        self._path = path

    @classmethod
    def parse(cls, content: bytes, refuse: Refuse) -> "TomlTable":
        try:
            text = content.decode("utf-8-sig")
            _check_depth(text, refuse)
            return cls(tomllib.loads(text), refuse)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            refuse(f"line {line} is not UTF-8; save the file as UTF-8")
        except ValueError as error:
            refuse(f"not valid TOML: {error}{_unseen_cause(text, str(error))}")

    def reject(self, key: str, problem: str) -> NoReturn:
        self._refuse(f"`{one_line(self._path + key)}` {problem}")

    def allow(self, keys: Collection[str]) -> "TomlTable":
        for key in self.values:
            if key not in keys:
                self.reject(key, f"is not a setting; the nearest is `{nearest(key, keys)}`")
        return self

    def table(self, key: str) -> "TomlTable":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            self.reject(key, f"must be a table, like [{one_line(self._path + key)}]")
        return TomlTable(value, self._refuse, f"{self._path}{key}.")

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not _is_text(value):
            self.reject(key, "must be a string, and not an empty one")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(map(_is_text, value)):
            self.reject(key, 'must be a list of strings, like ["a", "b"]')
        return tuple(value)

    def count(self, key: str, least: int, most: int) -> int | None:
        value = self.values.get(key)
        if value is not None and (type(value) is not int or not least <= value <= most):
            hint = ", with no quotes" if isinstance(value, str) else ""
            self.reject(key, f"must be a whole number from {least} to {most}{hint}")
        return value

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        value = self.text(key)
        if value is not None and value not in choices:
            self.reject(key, f"must be one of {', '.join(choices)}")
        return value

    def duration(self, key: str) -> int | None:
        try:
            return durations.parse(str(self.values[key])) if key in self.values else None
        except ValueError:
            self.reject(key, 'must be a duration, like "90s", "45m" or "1h30m"')


def _check_depth(text: str, refuse: Refuse) -> None:
    """Comes before parsing: tomllib's time and memory grow with the square of a key's parts."""
    parts, brackets = 1, 0
    for token in re.finditer(_TOKEN, text):
        first = text[token.start()]
        if first not in "\"'":  # a string may be one part of a key
            parts = parts + 1 if first == "." else 1
            brackets += (first in "[{") - (first in "]}")
        if max(parts, brackets) > MAX_DEPTH:
            line = text.count("\n", 0, token.start()) + 1
            refuse(f"line {line} is nested too deeply; the limit is {MAX_DEPTH} levels")


def _unseen_cause(text: str, error: str) -> str:
    """Names the character that tomllib stopped at, if an editor would not show it."""
    if not (place := re.search(r"\(at line (\d+), column (\d+)\)$", error)):
        return ""
    line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
    found = line[int(place[2]) - 1 :][:1].strip("\t")
    return "" if found.isprintable() else f"; there is an invisible U+{ord(found):04X} there"


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value
