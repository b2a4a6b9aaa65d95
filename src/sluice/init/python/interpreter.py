"""Finds a Python that the project supports."""

import os
import re
import subprocess
from collections.abc import Iterator

from sluice.init.files import Files, search_path, table

_DEFAULT = "python3"
_MINORS = range(7, 20)


def command(files: Files) -> str:
    """`python3`, unless the project asks for another version that is installed."""
    pinned = re.findall(r"(?m)^(?:python-)?3\.(\d+)", files.text(".python-version"))
    pinned += re.findall(r"^python-3\.(\d+)", files.text("runtime.txt"))
    allowed = _allowed(files)
    default = _minor_of(files, _DEFAULT)
    for minor in [*map(int, pinned), *{default} & {*allowed}, *allowed]:
        if minor == default:
            return _DEFAULT
        # pyenv runs only the versions that are selected.
        for candidate in (f"python3.{minor}", f"PYENV_VERSION=3.{minor} python3.{minor}"):
            if _minor_of(files, candidate) == minor:
                return candidate
    return _DEFAULT


def _allowed(files: Files) -> list[int]:
    minors = list(_MINORS)
    specifier = str(next(filter(None, _specifiers(files)), ""))
    for sign, number, patch in re.findall(r"([<>=~^!]*)\s*3\.(\d+)(\.\d+)?", specifier):
        minors = [minor for minor in minors if _fits(minor - int(number), sign, bool(patch))]
    return minors


def _fits(difference: int, sign: str, has_patch: bool) -> bool:
    if sign in ("", "==", "~") or (sign == "~=" and has_patch):
        return difference == 0
    if sign.startswith("<"):
        return difference < 0 or (difference == 0 and sign == "<=")
    return sign == "!=" or difference >= 0


def _specifiers(files: Files) -> Iterator[object]:
    yield files.pyproject("project").get("requires-python")
    yield files.pyproject("tool", "poetry", "dependencies").get("python")
    yield table(files.ini("setup.cfg"), "options").get("python_requires")
    yield from re.findall(r"""python_requires\s*=\s*["']([^"']*)""", files.text("setup.py"))


def _minor_of(files: Files, python: str) -> int | None:
    output = subprocess.run(
        ["/bin/sh", "-c", f"{python} --version"],
        cwd=files.root,
        env=os.environ | {"PATH": search_path(files.root)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    ).stdout
    found = re.match(rb"Python 3\.(\d+)", output)
    return int(found[1]) if found else None
