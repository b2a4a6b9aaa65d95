"""Tells, for tasks with `paths`, whether all that counts for them is the same in two commits.

A commit gets one sum per task: the hashes of the files that the task reads, added up. A sum
follows from a neighbour's and the diff between them, so no whole tree is ever read. Sums are
relative to an anchor commit, which the store remembers so that passes outlive the driver.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping

from sluice.git import trees
from sluice.git.repository import Repository
from sluice.patterns import Ignore, Matcher
from sluice.policy import Policy
from sluice.rounds.keys import digest
from sluice.store.database import Database

_UNCLAIMED = ""  # no task has this name
_ONLY_UNCLAIMED = frozenset({_UNCLAIMED})
_MODULUS = 1 << 256


class Inputs:
    def __init__(
        self, repo: Repository, db: Database, target: str, policy: Policy, policy_id: str
    ) -> None:
        self._repo, self._db, self._fact, self._policy_id = repo, db, f"inputs:{target}", policy_id
        tasks = policy.tasks
        paths = {name: task.paths for name, task in tasks.items() if task.paths}
        self._paths, self._ignore = Matcher(paths), Ignore(policy.ignore)
        # A task reads what its needs read, and one of them with no `paths` reads everything.
        closures = {name: sorted(policy.with_needs([name])) for name in paths}
        self._counted = {n: c for n, c in closures.items() if all(tasks[t].paths for t in c)}
        self._sums: dict[str, Mapping[str, int]] = {}
        self._anchor = ""

    def move_to(self, tip: str) -> None:
        saved = json.loads(self._db.fact(self._fact) or "{}")
        if saved.get("policy") == self._policy_id and trees.exists(self._repo, saved["commit"]):
            self._anchor, self._sums = saved["anchor"], {saved["commit"]: saved["sums"]}
            sums = self._sums_of(tip, saved["commit"])
        else:
            self._anchor, sums = tip, {}
        self._sums = {tip: sums}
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
            # Files with the same readers are added up first, as all tasks may share a pattern.
            deltas: Counter[frozenset[str]] = Counter()
            for path, before, after in trees.changes(self._repo, known, commit):
                for sign, entry in ((-1, before), (1, after)):
                    if entry:
                        deltas[self._readers(path, entry)] += sign * _hash(path, entry)
            sums = dict(self._sums[known])
            for readers, delta in deltas.items():
                for name in readers:
                    sums[name] = (sums.get(name, 0) + delta) % _MODULUS
            self._sums[commit] = sums
        return self._sums[commit]

    def _readers(self, path: str, entry: str) -> frozenset[str]:
        is_folder = entry.startswith(trees.SUBMODULE)
        readers = self._paths.matching(path, is_folder)
        if not (readers or self._ignore.matches(path, is_folder)):
            return _ONLY_UNCLAIMED
        if trees.may_hold_files(entry):
            return readers | self._paths.matching_inside(path)
        return readers


def _hash(path: str, entry: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(f"{entry} {path}")).digest())
