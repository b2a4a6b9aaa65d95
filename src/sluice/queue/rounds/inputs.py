"""Tells, for tasks with `paths`, whether all that counts for them is the same in two commits.

A commit gets one sum per task: the hashes of the files that the task reads, added up. A sum
follows from a neighbour's and the diff between them, so a whole tree is seldom read. Sums are
relative to an anchor commit, which the store remembers so that passes outlive the driver.

Any task may read a file by way of a link, so what links lead to counts for all. Sums compare only
between commits with the same links.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping

from sluice.config.policy import Policy
from sluice.git import trees
from sluice.git.repository import Repository
from sluice.git.trees import TreeChange
from sluice.model.patterns import Ignore, Matcher, owner
from sluice.queue.keys import digest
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
        self._sums: dict[str, Mapping[str, int] | None] = {}
        self._anchor = ""
        self._linked: set[str] = set()

    def move_to(self, tip: str) -> None:
        saved = json.loads(self._db.fact(self._fact) or "{}")
        sums = None
        # A record from an older release does not have the links.
        is_usable = saved.get("policy") == self._policy_id and "linked" in saved
        if is_usable and trees.exists(self._repo, saved["commit"]):
            self._anchor, self._linked = saved["anchor"], set(saved["linked"])
            self._sums = {saved["commit"]: saved["sums"]}
            sums = self._sums_of(tip, saved["commit"])
        if sums is None:
            self._anchor, sums = tip, {}
            self._linked = trees.link_targets(self._repo, trees.entries(self._repo, tip))
        self._sums = {tip: sums}
        record = {
            "policy": self._policy_id,
            "anchor": self._anchor,
            "linked": sorted(self._linked),
            "commit": tip,
            "sums": sums,
        }
        if record != saved:
            with self._db.writing():
                self._db.set_fact(self._fact, json.dumps(record))

    def keys(self, commit: str, tip: str) -> dict[str, str]:
        """A key for each task that does not read everything; equal where its inputs are."""
        if (sums := self._sums_of(commit, tip)) is None:
            return {}
        keys = {}
        for task, counted in self._counted.items():
            inputs = [sums.get(name, 0) for name in (_UNCLAIMED, *counted)]
            keys[task] = digest(self._policy_id, self._anchor, task, *map(hex, inputs))
        return keys

    def _sums_of(self, commit: str, known: str) -> Mapping[str, int] | None:
        """None if its links differ from the anchor's."""
        if commit not in self._sums:
            changes = trees.changes(self._repo, known, commit)
            self._sums[commit] = self._added(self._sums[known] or {}, changes)
        return self._sums[commit]

    def _added(self, start: Mapping[str, int], changes: list[TreeChange]) -> dict[str, int] | None:
        # Files with the same readers are added up first, as all tasks may share a pattern.
        deltas: Counter[frozenset[str]] = Counter()
        for path, before, after in changes:
            for sign, entry in ((-1, before), (1, after)):
                if entry and entry.startswith(trees.LINK):
                    return None
                if entry:
                    deltas[self._readers(path, entry)] += sign * _hash(path, entry)
        sums = dict(start)
        for readers, delta in deltas.items():
            for name in readers:
                sums[name] = (sums.get(name, 0) + delta) % _MODULUS
        return sums

    def _readers(self, path: str, entry: str) -> frozenset[str]:
        is_submodule = entry.startswith(trees.SUBMODULE)
        readers = self._paths.matching(path, is_submodule)
        is_claimed = readers and not self._is_linked(path, is_submodule)
        if not (is_claimed or self._ignore.matches(path, is_submodule)):
            return _ONLY_UNCLAIMED
        return readers | self._paths.matching_inside(path) if is_submodule else readers

    def _is_linked(self, path: str, is_submodule: bool) -> bool:
        if is_submodule and any(owner(target, {path}) for target in self._linked):
            return True
        return bool(self._linked and owner(path, self._linked))


def _hash(path: str, entry: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(f"{entry} {path}")).digest())
