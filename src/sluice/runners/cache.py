"""Shares an outside runner's cache between checkouts, without replaying stale passes.

A runner hashes only declared inputs, so the shared folder is keyed by everything else. A run works
on hard links in its own folder, and adds to the shared one only once it has passed. So no other run
sees half an archive, or the exit 0 of a task that was stopped.
"""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from sluice.config import host_settings
from sluice.git import repository, trees
from sluice.model.results import TaskResult
from sluice.runners.protocol import Plan, Workspace
from sluice.runners.selection import undeclared

_WEEK = 7 * 24 * 3600
_MOST_FOLDERS = 8


def key(workspace: Workspace, version: str, hashed: Callable[[str], bool]) -> str:
    """`hashed` tells whether a file is in the hash of every task that it matters to."""
    if workspace.fresh:
        return ""
    tree = trees.entries(repository.find(workspace.root), "HEAD")
    files = [(path, tree[path]) for path in undeclared(workspace, tree, tree.items(), hashed)]
    # A runner may hash only the contents of plain files.
    executables = [path for path, entry in tree.items() if entry.startswith(trees.EXECUTABLE)]
    pointers = [(path, entry) for path, entry in tree.items() if trees.may_hold_files(entry)]
    policy = workspace.policy
    values = [(name, workspace.env.get(name)) for name in (*policy.env, *host_settings.read().env)]
    copied = [(path, Path(workspace.root, path).read_bytes()) for path in workspace.copied]
    week = time.time() // _WEEK  # so that no folder grows for ever
    return _digest((version, policy.source, values, copied, files, executables, pointers, week))


class Cache:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        home = os.path.join(workspace.cache_dir, plan.runner)
        self.folder = os.path.join(home, "runs", _digest(workspace.root))
        """For this run alone."""
        self._shared = plan.cache_key and os.path.join(home, "shared", plan.cache_key)
        self._is_unedited = workspace.is_unedited
        shutil.rmtree(self.folder, ignore_errors=True)
        os.makedirs(self.folder)
        if self._shared:
            _link(self._shared, self.folder)

    def share_if_passed(self, results: Iterator[TaskResult]) -> Iterator[TaskResult]:
        passed = True
        try:
            for result in results:
                passed &= result.state != "failed"
                yield result
            if passed and self._shared and self._is_unedited():
                _link(self.folder, self._shared)
                _prune(os.path.dirname(self._shared))
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)


def _link(source: str, destination: str) -> None:
    # A file that cannot be linked, or has just been pruned, is only a cache miss.
    with contextlib.suppress(OSError):
        names = os.listdir(source)
        os.makedirs(destination, exist_ok=True)
        os.utime(destination)
        for name in names:
            with contextlib.suppress(OSError):
                os.link(os.path.join(source, name), os.path.join(destination, name))


def _prune(home: str) -> None:
    with contextlib.suppress(OSError):
        folders = sorted(os.scandir(home), key=lambda entry: -entry.stat().st_mtime)
        for folder in folders[_MOST_FOLDERS:]:
            shutil.rmtree(folder, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
