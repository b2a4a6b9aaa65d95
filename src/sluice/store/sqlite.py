"""Opens SQLite files so that many processes can write while views read without writing."""

import os
import sqlite3
from contextlib import closing

from sluice.store import machine
from sluice.system.files import publishing

_WAL_BYTES = 256 * 1024


class Writer(sqlite3.Connection):
    """Leaves the write-ahead log in place when it closes.

    The last connection to close would delete the `-wal` and `-shm` files, and a reader cannot
    make them again in a read-only folder. A read-only connection never deletes them, so one is
    kept to close last. That spares every command two syncs, too.
    """

    path: str
    last_to_close: sqlite3.Connection | None = None

    def close(self) -> None:
        if self.last_to_close is None:
            return super().close()
        try:
            # A process that opens an idle file reads the whole log first, so keep it short.
            if os.path.getsize(self.path + "-wal") > _WAL_BYTES:
                self.execute("PRAGMA busy_timeout = 0")
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except (OSError, sqlite3.Error):
            pass  # all is committed; the next writer will shorten it
        super().close()
        self.last_to_close.close()
        self.last_to_close = None
        return None


def writer(path: str, timeout: float) -> Writer:
    """Open or create `path`, in autocommit mode. Close it explicitly."""
    machine.check(os.path.dirname(path), write=True)
    if not os.path.exists(path):
        _create(path)
    connection = sqlite3.connect(path, timeout, isolation_level=None, factory=Writer)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.path = path
    connection.last_to_close = _read_only(path, timeout)
    connection.last_to_close.execute("PRAGMA user_version")  # connections open their file lazily
    return connection


def reader(path: str, timeout: float) -> sqlite3.Connection:
    machine.check(os.path.dirname(path), write=False)
    return _read_only(path, timeout)


def is_damage(error: sqlite3.Error) -> bool:
    """As opposed to a lock, a full disk or a lack of permission, which may pass."""
    # The plain error is a missing table or column. Text that is not UTF-8 has no code.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _read_only(path: str, timeout: float) -> sqlite3.Connection:
    frozen = not os.path.exists(path + "-wal") and not os.access(os.path.dirname(path), os.W_OK)
    quoted = "".join(f"%{byte:02x}" for byte in os.fsencode(path))
    uri = f"file:{quoted}?mode=ro&immutable={frozen:d}"
    return sqlite3.connect(uri, timeout, isolation_level=None, uri=True)


def _create(path: str) -> None:
    """Switching to WAL ignores the busy timeout, so do it where no other process can see."""
    mode = os.stat(os.path.dirname(path)).st_mode & 0o666
    with publishing(path, mode, replace=False) as draft, closing(sqlite3.connect(draft.name)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA journal_mode = WAL")
