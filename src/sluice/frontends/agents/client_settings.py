"""Edits a client's settings files in place, keeping the user's comments, order and layout."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from sluice.model.errors import SluiceError
from sluice.system.files import publishing

Path = Sequence[str | int]

_BOM = "\ufeff"
_MAX_BYTES = 4 * 1024 * 1024
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"();&|])++"""
_CALL = re.compile(rf"(?:said=\$\()?({_WORD})( -P -m sluice)? (hook \w+|statusline)(?:$|\); )")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class SettingsFile:
    """Edit `text`, which has no byte order mark, or set `delete`. Then save."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.delete = False
        try:
            with open(path, "rb") as file:
                content = file.read(_MAX_BYTES + 1)
            if len(content) > _MAX_BYTES:
                self.refuse("is larger than 4 MiB")
            found = content.decode()
        except FileNotFoundError:
            found = ""
        except UnicodeDecodeError:
            self.refuse("is not UTF-8")
        self._bom = _BOM if found.startswith(_BOM) else ""
        self._crlf = "\r\n" in found and "\n" not in found.replace("\r\n", "")
        found = found.removeprefix(_BOM)
        self.text = self._original = found.replace("\r\n", "\n") if self._crlf else found

    def refuse(self, problem: str) -> NoReturn:
        message = f"{self.path} {problem}. Nothing was changed; mend it and try again"
        raise SluiceError("bad-client-settings", message, [f"$EDITOR {shlex.quote(self.path)}"])

    def save(self) -> bool:
        """Whether anything changed."""
        if self.delete and os.path.lexists(self.path):
            os.unlink(self.path)
            return True
        if self.text == self._original:
            return False
        real = os.path.realpath(self.path)  # dotfiles are often links into a repository
        os.makedirs(os.path.dirname(real), exist_ok=True)
        text = self.text.replace("\n", "\r\n") if self._crlf else self.text
        mode = os.stat(real).st_mode if os.path.exists(real) else 0o600
        with publishing(real, mode) as file:
            file.write((self._bom + text).encode())
            file.flush()
            os.fsync(file.fileno())
        return True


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
        value = json.loads(plain) if (plain := self._without_comments()).strip() else {}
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
        """Remove an entry, and each parent that then has no entries and no comments."""
        self._cut(path)
        if parent := path[:-1]:
            member = self._find(parent)
            whole = slice(member.start, member.end)
            if (
                not self._members(member.value)
                and self._without_comments()[whole] == self.file.text[whole]
            ):
                self.remove(*parent)

    def _add(self, path: Path, name: str | None, value: object) -> None:
        if not self._without_comments().strip():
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
        text, plain, container = self.file.text, self._without_comments(), self._find(path[:-1])
        members, member = self._members(container.value), self._find(path)
        start, end = len(text[: member.start].rstrip()), member.end
        before, after = text[:start], text[end:]
        if member != members[-1]:
            comma = plain.index(",", end)
            after = text[end:comma] + text[comma + 1 :]
        elif len(members) > 1:
            comma = plain.index(",", members[-2].end)
            before = text[:comma] + text[comma + 1 : start]
        elif start == container.value + 1 and not text[end : container.end - 1].strip():
            after = after.lstrip()
        if "//" in before.rpartition("\n")[2] and after.partition("\n")[0].strip():
            before += "\n"  # or what follows would become part of that comment
        self.file.text = before + after

    def _find(self, path: Path) -> _Member:
        plain = self._without_comments()
        start = _skip(plain, 0)
        found = _Member("", start, start, len(plain.rstrip()))
        for name in path:
            # Of two with one name, the last counts.
            found = [member for member in self._members(found.value) if member.name == name][-1]
        return found

    def _members(self, opening: int) -> list[_Member]:
        plain = self._without_comments()
        members: list[_Member] = []
        at = _skip(plain, opening + 1)
        while plain[at] not in "]}":
            name, value = len(members), at
            if plain[opening] == "{":
                name, colon = _DECODER.raw_decode(plain, at)
                value = _skip(plain, _skip(plain, colon) + 1)
            members.append(_Member(name, at, value, end := _DECODER.raw_decode(plain, value)[1]))
            at = _skip(plain, end)
            at = _skip(plain, at + 1) if plain[at] == "," else at
        return members

    def _without_comments(self) -> str:
        """The text with its comments blanked out, and so with the same offsets."""
        return _COMMENTS.sub(lambda m: m[1] or re.sub(r"[^\n]", " ", m[0]), self.file.text)


class SettingsEdits:
    """What a client's `set_up` works on. No file is saved until every edit has been made."""

    def __init__(
        self, settings_path: str, state_dir: str | None, removing: bool, allow_commits: bool
    ) -> None:
        self.state_dir, self.removing, self.allow_commits = state_dir, removing, allow_commits
        self.program = _program()
        self.notes: list[str] = []
        """What the operator should know or do."""
        self.files: list[SettingsFile] = []
        self.settings = JsonSettings(self.open(settings_path))

    def open(self, path: str) -> SettingsFile:
        self.files.append(SettingsFile(path))
        return self.files[-1]

    def is_state_dir(self, path: object) -> bool:
        """Matches any repository's, because none needs to stay writable once the hooks are gone."""
        return isinstance(path, str) and (path == self.state_dir or path.endswith(".git/sluice"))


def program_of(command: object, arguments: str) -> str | None:
    """The program that a command line starts, if the line is one that `setup` writes."""
    call = _CALL.match(command) if isinstance(command, str) else None
    if not call or call[3] != arguments:
        return None
    program = shlex.split(call[1])[0]
    return program if call[2] or os.path.basename(program) == "sluice" else None


def _program() -> str:
    """An absolute path, as a client's PATH may differ. A link is kept: it outlasts upgrades."""
    if os.path.basename(sys.argv[0]) == "sluice":
        return shlex.quote(os.path.abspath(sys.argv[0]))
    return f"{shlex.quote(sys.executable)} -P -m sluice"


def _skip(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at
