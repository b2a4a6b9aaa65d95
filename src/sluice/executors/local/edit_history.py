"""Remembers which tracked files a commit's own runs have changed on this host.

A commit that passes usually becomes the tip, so the tip seldom has to be run just to find out.
"""

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from sluice.git.edits import Edit
from sluice.system.files import read_or_empty, write_atomically

_NAME_DIGITS = 3
"""A record replaces any other whose commit starts with the same digits. So there are few."""


class KnownEdits(NamedTuple):
    tasks: frozenset[str] = frozenset()
    """Those that were run to their end, `setup` included."""
    edits: frozenset[Edit] = frozenset()


class EditHistory:
    def __init__(self, cache_dir: str, policy: str) -> None:
        self._folder, self._policy = os.path.join(cache_dir, "edits"), policy

    def of(self, commit: str) -> KnownEdits:
        key = self._key(commit)
        with suppress(ValueError, TypeError):
            saved_key, tasks, edits = json.loads(read_or_empty(self._path(key)))
            if saved_key == key:
                return KnownEdits(frozenset(tasks), frozenset(Edit(*edit) for edit in edits))
        return KnownEdits()

    def add(self, commit: str, tasks: Iterable[str], edits: Iterable[Edit]) -> KnownEdits:
        key, before = self._key(commit), self.of(commit)
        known = KnownEdits(before.tasks.union(tasks), before.edits.union(edits))
        if known != before:
            os.makedirs(self._folder, exist_ok=True)
            record = [key, sorted(known.tasks), sorted(known.edits)]
            write_atomically(self._path(key), json.dumps(record).encode())
        return known

    def _key(self, commit: str) -> str:
        return f"{commit} {zlib.crc32(self._policy.encode())}"

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, key[:_NAME_DIGITS])
