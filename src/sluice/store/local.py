"""The default engine: one SQLite file in the state folder."""

import os
import sqlite3
import time
from collections.abc import Sequence
from typing import Any

from sluice.store import machine, sqlite
from sluice.store.database import Database

FILE = "queue.db"


class Local(Database):
    BEGIN_READING = "BEGIN"
    BEGIN_WRITING = "BEGIN IMMEDIATE"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._version = self.value("PRAGMA data_version")

    @classmethod
    def open(cls, state_dir: str, write: bool, timeout: float) -> "Local":
        connect = sqlite.writer if write else sqlite.reader
        return cls(connect(os.path.join(state_dir, FILE), timeout))

    @classmethod
    def empty(cls) -> "Local":
        return cls(sqlite3.connect(":memory:", isolation_level=None))

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        if sql == self.BEGIN_WRITING and isinstance(self._connection, sqlite.Writer):
            # A driver stays open for long, and another machine may have been given the folder.
            machine.check(os.path.dirname(self._connection.path), write=False)
        return self._connection.execute(sql, parameters).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def now(self) -> float:
        return time.time()

    def wait(self, timeout: float) -> bool:
        deadline, pause = time.monotonic() + timeout, 0.001
        while (version := self.value("PRAGMA data_version")) == self._version:
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(0.01, pause * 1.1)  # one write is often soon followed by another
        self._version = version
        return True

    def close(self) -> None:
        self._connection.close()

    def _roll_back(self) -> None:
        self._connection.rollback()
