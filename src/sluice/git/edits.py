"""Tells which tracked files of a checkout are no longer what was checked out."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sluice.git.checkout import CheckedOut
from sluice.git.process import fields
from sluice.git.trees import PATCH_OPTIONS, patch_id


class Edit(NamedTuple):
    path: str
    """From the root of the checkout."""
    patch: str
    """A hash of the lines that were added and removed, without their positions."""


def edits(parts: Sequence[CheckedOut]) -> Iterator[Edit]:
    options = ("--no-prefix", "--irreversible-delete", "--ignore-submodules=all", *PATCH_OPTIONS)
    for part in parts:
        if not os.path.isdir(part.root):  # a submodule that was removed whole
            yield Edit(os.path.relpath(part.root, parts[0].root), "")
            continue
        diff = part.git("-c", "core.quotePath=true", "diff-files", *options)
        for patch in re.split(r"(?m)^diff --git ", diff)[1:]:
            # The first line is the name twice. Git quotes an odd one as Python does bytes.
            name = patch[: patch.index("\n") // 2]
            path = _unquoted(name[1:-1]) if name[0] == '"' else name
            if "\nold mode " in patch or not _is_as_written(part, path):
                yield Edit(_from_root(parts, part, path), patch_id(patch))


def _unquoted(name: str) -> str:
    return os.fsdecode(name.encode().decode("unicode_escape").encode("latin-1"))


def _is_as_written(part: CheckedOut, path: str) -> bool:
    """Git calls a file modified from the start if it was committed against its attributes, as
    with CRLF under `text`."""
    file = Path(part.root, path)
    if file.is_symlink() or not file.is_file() or file.stat().st_ctime_ns > part.written_ns:
        return False
    return os.fsencode(part.git("cat-file", "--filters", f":0:{path}")) == file.read_bytes()


def tracked(parts: Sequence[CheckedOut], patterns: Sequence[str]) -> list[str]:
    """The files that match. In a submodule, patterns count from its own root."""
    return _listed(parts, patterns, "--cached")


def untracked(parts: Sequence[CheckedOut], patterns: Sequence[str]) -> list[str]:
    """As `tracked`, but a folder that matches and holds no tracked file stands for all in it."""
    found = _listed(parts, patterns, "--others", "--directory")
    # Git also lists a folder that does not match, if all that it holds does.
    return [path for path, after in pairwise([*found, ""]) if not after.startswith(f"{path}/")]


def _listed(parts: Sequence[CheckedOut], patterns: Sequence[str], *options: str) -> list[str]:
    args = ("ls-files", "-z", "--ignored", *options, *(f"--exclude={p}" for p in patterns))
    present = [part for part in parts if patterns and os.path.isdir(part.root)]
    return [_from_root(parts, part, path) for part in present for path in fields(part.git(*args))]


def _from_root(parts: Sequence[CheckedOut], part: CheckedOut, path: str) -> str:
    return os.path.join(part.root, path.rstrip("/"))[len(parts[0].root) + 1 :]
