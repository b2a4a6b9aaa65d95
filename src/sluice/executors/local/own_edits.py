"""Remembers which tracked files a commit's own runs have changed on this host.

A run that passes leaves its record for the day its commit is the tip. So the tip is seldom run
just to find out.
"""

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from sluice.git.edits import Edit

_NAME_DIGITS = 3
"""A record takes the place of any other whose name begins alike, so the folder stays small."""


class Seen(NamedTuple):
    tasks: frozenset[str] = frozenset()
    """Those that were run to their end, `setup` included."""
    edits: frozenset[Edit] = frozenset()


class OwnEdits:
    def __init__(self, cache_dir: str, policy: str) -> None:
        self._folder, self._policy = os.path.join(cache_dir, "edits"), policy

    def of(self, commit: str) -> Seen:
        key = self._key(commit)
        with suppress(OSError, ValueError, TypeError), open(self._path(key), "rb") as file:
            saved_key, tasks, edits = json.load(file)
            if saved_key == key:
                return Seen(frozenset(tasks), frozenset(Edit(*edit) for edit in edits))
        return Seen()

    def add(self, commit: str, tasks: Iterable[str], edits: Iterable[Edit]) -> Seen:
        key, before = self._key(commit), self.of(commit)
        seen = Seen(before.tasks.union(tasks), before.edits.union(edits))
        if seen != before:
            os.makedirs(self._folder, exist_ok=True)
            with open(draft := f"{self._path(key)}.{os.getpid()}", "w") as file:
                json.dump([key, sorted(seen.tasks), sorted(seen.edits)], file)
            os.replace(draft, self._path(key))
        return seen

    def _key(self, commit: str) -> str:
        return f"{commit} {zlib.crc32(self._policy.encode())}"

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, key[:_NAME_DIGITS])
