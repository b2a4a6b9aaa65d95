"""Edits JSON in place, so that the user's comments, order and layout all survive."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sluice.frontends.agents.settings_file import SettingsFile

Path = Sequence[str | int]

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """An entry of an object or a list, by its offsets in the text."""

    name: str | int
    start: int
    value: int
    end: int


class JsonSettings:
    def __init__(self, file: SettingsFile) -> None:
        self.file = file
        try:
            root = self.get()
        except json.JSONDecodeError as error:
            file.refuse(f"is not valid JSON: {error.msg} on line {error.lineno}")
        except RecursionError:
            file.refuse("is nested too deeply")
        if not isinstance(root, dict):
            file.refuse("does not hold a JSON object")

    def get(self, *path: str) -> Any:
        """None where it is missing."""
        value = json.loads(bare) if (bare := self._bare()).strip() else {}
        for depth, name in enumerate(path):
            if not isinstance(value, dict):
                self.file.refuse(f"has a `{'.'.join(path[:depth])}` that is not an object")
            if name not in value:
                return None
            value = value[name]
        return value

    def items(self, path: Sequence[str]) -> list[Any]:
        found = self.get(*path)
        if not isinstance(found, list | None):
            self.file.refuse(f"has a `{'.'.join(path)}` that is not a list")
        return found or []

    def put(self, name: str, value: object) -> None:
        if name in self.get():
            self.remove(name)
        self._add((), name, value)

    def include(self, path: Sequence[str], item: object) -> None:
        """Add `item` to the end of a list, unless it is there. Missing parents are made."""
        if item in self.items(path):
            return
        if self.get(*path) is not None:
            self._add(path, None, item)
            return
        *parents, name = path
        value: object = [item]
        while self.get(*parents) is None:
            value, name = {name: value}, parents.pop()
        if name in self.get(*parents):  # a null
            self._cut((*parents, name))
        self._add(parents, name, value)

    def discard(self, path: Sequence[str], unwanted: Callable[[Any], bool]) -> None:
        for index, item in reversed([*enumerate(self.items(path))]):
            if unwanted(item):
                self.remove(*path, index)

    def remove(self, *path: str | int) -> None:
        """Take an entry out, and with it each parent that is left with nothing, not a comment."""
        self._cut(path)
        if parent := path[:-1]:
            member = self._find(parent)
            whole = slice(member.start, member.end)
            if not self._members(member.value) and self._bare()[whole] == self.file.text[whole]:
                self.remove(*parent)

    def _add(self, path: Path, name: str | None, value: object) -> None:
        if not self._bare().strip():
            self.file.text += "\n{}\n" if self.file.text.strip() else "{}\n"
        text, container = self.file.text, self._find(path)
        members, close = self._members(container.value), container.end - 1
        indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        step = indent[0] if indent else "  "
        outer = "\n" + step * len(path)
        entry = json.dumps(value, indent=step, ensure_ascii=False)
        entry = f"\n{json.dumps(name)}: {entry}" if name else f"\n{entry}"
        at = len(text[:close].rstrip())  # after any comment that ends the container
        after = text[at:] if members or at < close else outer + text[at:]
        before = f"{text[: members[-1].end]},{text[members[-1].end : at]}" if members else text[:at]
        self.file.text = before + entry.replace("\n", outer + step) + after

    def _cut(self, path: Path) -> None:
        text, bare, container = self.file.text, self._bare(), self._find(path[:-1])
        members, member = self._members(container.value), self._find(path)
        start, end = len(text[: member.start].rstrip()), member.end
        before, after = text[:start], text[end:]
        if member != members[-1]:
            comma = bare.index(",", end)
            after = text[end:comma] + text[comma + 1 :]
        elif len(members) > 1:
            comma = bare.index(",", members[-2].end)
            before = text[:comma] + text[comma + 1 : start]
        elif start == container.value + 1 and not text[end : container.end - 1].strip():
            after = after.lstrip()
        if "//" in before.rpartition("\n")[2] and after.partition("\n")[0].strip():
            before += "\n"  # or what follows would become part of that comment
        self.file.text = before + after

    def _find(self, path: Path) -> _Member:
        bare = self._bare()
        start = _skip(bare, 0)
        found = _Member("", start, start, len(bare.rstrip()))
        for name in path:
            # Of two with one name, the last counts.
            found = [member for member in self._members(found.value) if member.name == name][-1]
        return found

    def _members(self, opening: int) -> list[_Member]:
        bare = self._bare()
        members: list[_Member] = []
        at = _skip(bare, opening + 1)
        while bare[at] not in "]}":
            name, value = len(members), at
            if bare[opening] == "{":
                name, colon = _DECODER.raw_decode(bare, at)
                value = _skip(bare, _skip(bare, colon) + 1)
            members.append(_Member(name, at, value, end := _DECODER.raw_decode(bare, value)[1]))
            at = _skip(bare, end)
            at = _skip(bare, at + 1) if bare[at] == "," else at
        return members

    def _bare(self) -> str:
        """The text with its comments blanked out, and so with the same offsets."""
        return _COMMENTS.sub(lambda m: m[1] or re.sub(r"[^\n]", " ", m[0]), self.file.text)


def _skip(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at
