"""Deletes old sessions from the ledger. SQLite reuses their pages, so the file stops growing."""

import os
import sqlite3
import time
from contextlib import closing, suppress

from sluice.model.errors import SluiceError
from sluice.store import sqlite

FILE = "ledger.db"
VERSION = 1
SILENT_SECS = 30 * 86400
_AT_ONCE = 100  # hooks wait for the lock meanwhile

# A command may have left events for a session that no hook has reported.
_SILENT = """
    SELECT id FROM owners UNION SELECT DISTINCT owner FROM events
    EXCEPT SELECT id FROM owners WHERE last_heard >= :since
    EXCEPT SELECT owner FROM events
        WHERE id IN (SELECT MAX(id) FROM events GROUP BY owner) AND at >= :since
    LIMIT :most
"""


def prune(state_dir: str, now: float, secs: float) -> None:
    """What is left after `secs` waits for the next call. `doctor` reports an unusable ledger."""
    if not os.path.exists(path := os.path.join(state_dir, FILE)):
        return
    deadline, bounds = time.monotonic() + secs, {"since": now - SILENT_SECS, "most": _AT_ONCE}
    with suppress(sqlite3.Error, SluiceError), closing(sqlite.writer(path, 0.5)) as ledger:
        while ledger.execute("PRAGMA user_version").fetchone() == (VERSION,):
            ledger.execute("BEGIN IMMEDIATE")
            silent = ledger.execute(_SILENT, bounds).fetchall()
            ledger.executemany("DELETE FROM events WHERE owner = ?", silent)
            ledger.executemany("DELETE FROM owners WHERE id = ?", silent)
            ledger.execute("COMMIT")
            if len(silent) < _AT_ONCE or time.monotonic() >= deadline:
                return
            time.sleep(0.1)  # SQLite's waiters poll, and need a gap to get their turn
