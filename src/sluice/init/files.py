"""The files of the project that `init` looks at."""

import json
import os
import shutil
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

from sluice.errors import SluiceError
from sluice.git.process import git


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

    def among(self, *names: str) -> list[str]:
        return [name for name in names if name in self.paths]

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        if name not in self.paths:
            return ""
        with open(os.path.join(self.root, name), encoding="utf-8-sig", errors="replace") as file:
            return file.read()

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def can_run(self, program: str) -> bool:
        """Whether a check will find it: checks get no PATH entry that is inside the project."""
        inside = os.path.join(self.root, "")
        outside = [f for f in os.get_exec_path() if not os.path.realpath(f).startswith(inside)]
        return bool(shutil.which(program, path=os.pathsep.join(outside)))

    def _parsed(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            return table(parse(self.text(name))) if name in self.paths else {}
        except ValueError as error:
            message = f"{name} cannot be read: {error}"
            raise SluiceError("bad-project", message, [f"$EDITOR {name}"]) from None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under `keys`, or an empty one."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}
