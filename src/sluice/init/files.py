"""The files of the project that `init` looks at."""

import configparser
import json
import os
import re
import shutil
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

from sluice.config import host_settings
from sluice.git.process import git
from sluice.model.errors import SluiceError

_CI_FILES = r"""(?x)
    \.github/workflows/[^/]* | \.circleci/config\.yml | \.gitlab-ci\.yml | \.travis\.yml
    | \.pre-commit-config\.yaml | tox\.(ini|toml) | noxfile\.py | Makefile | [jJ]ustfile
"""


class Files(NamedTuple):
    root: str
    paths: frozenset[str]

    @classmethod
    def tracked(cls, root: str) -> "Files":
        return cls(root, frozenset(git(root, "ls-files", "-z").split("\0")))

    @classmethod
    def unignored(cls, root: str) -> "Files":
        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return cls(root, frozenset(listed.split("\0")))

    def existing(self, *names: str) -> list[str]:
        return [name for name in names if name in self.paths]

    def matching(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.paths))

    def text(self, name: str) -> str:
        """Empty if there is no such file. Git still lists one that was just deleted."""
        path = os.path.join(self.root, name)
        if name not in self.paths or not os.path.isfile(path):
            return ""
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()

    def ci_text(self) -> str:
        """The text of the project's CI and hook settings, which shows what tools it runs."""
        return re.sub(r"(?m)^\s*#.*", "", "\n".join(map(self.text, self.matching(_CI_FILES))))

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def pyproject(self, *keys: str) -> dict[str, Any]:
        return table(self.toml("pyproject.toml"), *keys)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def ini(self, name: str) -> dict[str, Any]:
        return self._parsed(name, _parse_ini)

    def wrapper(self, name: str) -> str | None:
        """The command that runs a script at the root, such as gradlew, if there is one."""
        if name not in self.paths:
            return None
        return f"./{name}" if os.access(os.path.join(self.root, name), os.X_OK) else f"sh {name}"

    def _parsed(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            return table(parse(text)) if (text := self.text(name)) else {}
        except (ValueError, configparser.Error) as error:
            message = f"{name} cannot be read: {error}"
            raise SluiceError("bad-project", message, [f"$EDITOR {name}"]) from None


def search_path(root: str) -> str:
    """The PATH of a check, which has no entry that is inside the project."""
    inside = os.path.join(root, "")
    folders = (host_settings.read().env.get("PATH") or os.environ.get("PATH", "")).split(os.pathsep)
    return os.pathsep.join(f for f in folders if not os.path.realpath(f).startswith(inside))


def can_run(root: str, program: str) -> bool:
    return bool(shutil.which(program, path=search_path(root)))


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under `keys`, or an empty one."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """The strings in a list, the keys of a table, or the lines of a setting in an INI file."""
    if isinstance(value, str):
        value = value.splitlines()
    items = value if isinstance(value, list | dict) else []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def _parse_ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
