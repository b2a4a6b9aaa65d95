"""Keeps a snapshot up to date cheaply, and survives any failure of the store."""

import os
import sqlite3
import time
from contextlib import suppress
from typing import NamedTuple

from sluice.frontends.agents.ledger import ledger_path
from sluice.frontends.board import agents
from sluice.frontends.board.snapshot import BoardSnapshot, TargetPanel
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import one_line
from sluice.store import local, opening, schema, targets, workers
from sluice.store.database import Database, Unavailable
from sluice.views import lookup
from sluice.views.reader import QueueReader
from sluice.views.waterfall import RunArchive

FAULTS = (SluiceError, sqlite3.Error, OSError)
"""All that reading the queue can raise."""

_POLL_SECS, _TICK_SECS = 0.2, 1.0
_POLICY_SECS = 15.0  # finding the policy's targets takes several calls of git
_OUTCOMES = 12
_TIMEOUT = 2.0


class OpenStore(NamedTuple):
    """An open store, and the readers that remember their place in it."""

    db: Database
    reader: QueueReader
    archive: RunArchive


class Source:
    """Use it from one thread only, as SQLite demands."""

    def __init__(self, repo: Repository) -> None:
        """Raises errors that waiting cannot fix. Later errors go into the snapshot instead."""
        self._repo = repo
        self._store: OpenStore | None = None
        self._next_tick = time.monotonic() + _TICK_SECS
        self._policy_due = 0.0
        self._ledger_mtime = self._read_ledger_mtime()
        self.changes = 0
        """Grows whenever the store is seen to have changed."""
        self.snapshot = BoardSnapshot(one_line(_name_of(repo)), time.time())
        try:
            self._open()
            self.snapshot = self._read()
        except Unavailable as fault:
            self._disconnect(fault)

    @property
    def store(self) -> OpenStore:
        if self._store is None:
            raise Unavailable("store", self.snapshot.store_error or "", ["sluice doctor"])
        return self._store

    def next_delay(self) -> float:
        """How long to wait before the next `refresh`, so that the clocks tick evenly."""
        return max(0.0, min(_POLL_SECS, self._next_tick - time.monotonic()))

    def refresh(self) -> bool:
        """Read again if anything has changed or the clocks have moved on, and say if it did."""
        now = time.monotonic()
        if on_tick := now >= self._next_tick:
            self._next_tick = now + _TICK_SECS - (now - self._next_tick) % _TICK_SECS
        elif self.snapshot.store_error:
            return False
        try:
            changed = self._has_changed(on_tick)
            before, self._ledger_mtime = self._ledger_mtime, self._read_ledger_mtime()
            if not (changed or on_tick or before != self._ledger_mtime):
                return False
            self.changes += changed
            self.snapshot = self._read()
        except FAULTS as fault:
            self._disconnect(fault)
        return True

    def close(self) -> None:
        if self._store:
            with suppress(*FAULTS):
                self._store.db.close()
        self._store = None

    def _disconnect(self, fault: Exception) -> None:
        self.close()
        self.snapshot = self.snapshot._replace(store_error=explain(fault))

    def _has_changed(self, on_tick: bool) -> bool:
        if self._store is None or self._inode != self._store_inode():
            self._open()
            return True
        if on_tick and not (self._store.db.shared or targets.every(self._store.db)):
            # This may be the empty stand-in for a store whose tables had yet to be made.
            self._open()
            return bool(targets.every(self._store.db))
        return self._store.db.wait(0)

    def _open(self) -> None:
        self.close()
        self._inode = self._store_inode()
        db = opening.for_reading(self._repo, _TIMEOUT)
        reader = QueueReader(self._repo, db)
        self._store = OpenStore(db, reader, RunArchive(db, reader.has_stopped))

    def _store_inode(self) -> int | None:
        """Changes when the store's file is created, or removed and made again."""
        with suppress(FileNotFoundError):
            return os.stat(os.path.join(self._repo.state_dir, local.FILE)).st_ino
        return None

    def _read_ledger_mtime(self) -> int | None:
        with suppress(OSError):
            return os.stat(f"{ledger_path(self._repo)}-wal").st_mtime_ns
        return None

    def _read(self) -> BoardSnapshot:
        db, reader, _ = self.store
        schema.version(db)  # raises if the queue has moved to another store
        if time.monotonic() >= self._policy_due:
            self._targets = lookup.target_names(self._repo, db)
            self._policy_due = time.monotonic() + _POLICY_SECS
        with db.reading():
            names = dict.fromkeys([*self._targets, *targets.every(db)])
            views = [reader.target_view(name, _OUTCOMES) for name in names]
            return BoardSnapshot(
                name=self.snapshot.name,
                now=db.now(),
                panels=tuple(map(TargetPanel.of, views)),
                agents=agents.read(self._repo, db, views),
                hosts=tuple(workers.serving(db)),
            )


def explain(fault: Exception) -> str:
    text = fault.message if isinstance(fault, SluiceError) else f"the queue cannot be read: {fault}"
    return one_line(text)


def _name_of(repo: Repository) -> str:
    return os.path.basename(repo.main_worktree() or repo.common_dir).removesuffix(".git")
