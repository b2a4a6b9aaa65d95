"""Tells, for tasks with `paths`, whether all that counts for them is the same in two commits.

A commit gets one sum per task: the hashes of the files that the task reads, added up. A sum
follows from a neighbour's and the diff between them, so no whole tree is ever read. Sums are
relative to an anchor commit, which the store remembers so that passes outlive the driver.
"""

import hashlib
import json
import os
from collections.abc import Mapping

from pathspec import GitIgnoreSpec

from sluice.git import trees
from sluice.git.repository import Repository
from sluice.policy import Policy
from sluice.rounds.keys import digest
from sluice.store.database import Database

_UNCLAIMED = ""  # no task has this name
_MODULUS = 1 << 256


class Inputs:
    def __init__(
        self, repo: Repository, db: Database, target: str, policy: Policy, policy_id: str
    ) -> None:
        self._repo, self._db, self._fact, self._policy_id = repo, db, f"inputs:{target}", policy_id
        tasks = policy.tasks
        self._specs = {n: GitIgnoreSpec.from_lines(t.paths) for n, t in tasks.items() if t.paths}
        self._ignore = GitIgnoreSpec.from_lines(policy.ignore)
        # A task reads what its needs read, and one of them with no `paths` reads everything.
        closures = {name: sorted(policy.with_needs([name])) for name in self._specs}
        self._counted = {n: c for n, c in closures.items() if all(tasks[t].paths for t in c)}
        self._readers: dict[str, list[str]] = {}
        self._sums: dict[str, Mapping[str, int]] = {}
        self._anchor = ""

    def move_to(self, tip: str) -> None:
        saved = json.loads(self._db.fact(self._fact) or "{}")
        if saved.get("policy") == self._policy_id and trees.exists(self._repo, saved["commit"]):
            self._anchor, self._sums = saved["anchor"], {saved["commit"]: saved["sums"]}
            sums = self._sums_of(tip, saved["commit"])
        else:
            self._anchor, sums = tip, {}
        self._sums, self._readers = {tip: sums}, {}
        record = {"policy": self._policy_id, "anchor": self._anchor, "commit": tip, "sums": sums}
        if record != saved:
            with self._db.writing():
                self._db.set_fact(self._fact, json.dumps(record))

    def keys(self, commit: str, tip: str) -> dict[str, str]:
        """A key for each task that does not read everything; equal where its inputs are."""
        sums = self._sums_of(commit, tip)
        keys = {}
        for task, counted in self._counted.items():
            inputs = [sums.get(name, 0) for name in (_UNCLAIMED, *counted)]
            keys[task] = digest(self._policy_id, self._anchor, task, *map(hex, inputs))
        return keys

    def _sums_of(self, commit: str, known: str) -> Mapping[str, int]:
        if commit not in self._sums:
            sums = dict(self._sums[known])
            for change in trees.changes(self._repo, known, commit):
                delta = _hash(change.path, change.after) - _hash(change.path, change.before)
                for name in self._readers_of(change.path):
                    sums[name] = (sums.get(name, 0) + delta) % _MODULUS
            self._sums[commit] = sums
        return self._sums[commit]

    def _readers_of(self, path: str) -> list[str]:
        if path not in self._readers:
            claims = [name for name, spec in self._specs.items() if spec.match_file(path)]
            self._readers[path] = claims or ([] if self._ignore.match_file(path) else [_UNCLAIMED])
        return self._readers[path]


def _hash(path: str, content: str | None) -> int:
    if content is None:
        return 0
    return int.from_bytes(hashlib.sha256(os.fsencode(f"{content} {path}")).digest())
