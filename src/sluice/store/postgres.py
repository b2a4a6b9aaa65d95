"""The shared engine. Each repository has a schema of its own, so the queries need not know.

All that a driver does goes through one session, which also holds its lead. The server ends a
session that is silent for a lease, so a host that was frozen or cut off can write nothing more.
"""

import os
import select
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sluice.errors import SluiceError
from sluice.store.database import Database, Unavailable
from sluice.store.shared import address, without_password

_NOW = "EXTRACT(EPOCH FROM clock_timestamp())::float8"
_OLDEST_SERVER = 14  # the first with idle_session_timeout


class Postgres(Database):
    shared = True
    BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str, room: str, worker: str, lease: float, timeout: float) -> None:
        self._url, self._room, self.worker, self.lease = url, room, worker, lease
        self._lock_id = int(room[-15:], 16)
        self.BEGIN_WRITING = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f" SELECT pg_advisory_xact_lock({self._lock_id}); NOTIFY {room}"
        )
        self._turn = threading.RLock()
        self._closing = threading.Event()
        self._heart: threading.Thread | None = None
        self._bell: tuple[int, int] | None = None
        self._leads = False
        with self._explained():
            lease_ms = int(lease * 1000)
            usual = {"connect_timeout": min(5, max(2, int(timeout))), "tcp_user_timeout": lease_ms}
            options: dict[str, Any] = {
                **usual,
                "application_name": "sluice",
                **conninfo_to_dict(url),
            }
            self._connection = psycopg.connect(autocommit=True, client_encoding="utf8", **options)
        self._session = self._connection.info.backend_pid
        if self._connection.info.server_version < _OLDEST_SERVER * 10000:
            raise SluiceError("store", f"sluice needs PostgreSQL {_OLDEST_SERVER} or newer")
        self.execute(
            f"SET search_path = {room}; SET idle_in_transaction_session_timeout = {lease_ms}"
        )

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._turn, self._explained():
            cursor = self._connection.execute(sql.replace("?", "%s").encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ? AND tablename = ?"
        return bool(self.rows(sql, self._room, name))

    def make_room(self) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {self._room}")

    def now(self) -> float:
        return float(self.value(f"SELECT {_NOW}"))

    def take_lead(self) -> bool:
        if self._heart is None:
            self.execute(f"SET idle_session_timeout = {int(self.lease * 1000)}")
            # In a thread, so that a slow fetch or push does not pass for a dead host.
            self._heart = threading.Thread(target=self._renew_lease, daemon=True)
            self._heart.start()
        self._leads = self._leads or self.value(f"SELECT pg_try_advisory_lock({~self._lock_id})")
        return self._leads

    def give_up_lead(self) -> None:
        if self._leads:
            self._leads = not self.value(f"SELECT pg_advisory_unlock({~self._lock_id})")

    def wait(self, timeout: float) -> bool:
        if self._bell is None:
            self._bell = os.pipe()
            for end in self._bell:
                os.set_blocking(end, False)
            self._connection.add_notify_handler(self._ring)
            self.execute(f"LISTEN {self._room}")
            return True  # whatever was written before now went unheard
        bell, socket = descriptors = self.news_descriptors()
        if socket in select.select(descriptors, [], [], max(0, timeout))[0]:
            self.execute("SELECT")  # reads the notifications, or finds the server gone
        with suppress(BlockingIOError):
            return bool(os.read(bell, 1 << 16))
        return False

    def news_descriptors(self) -> list[int]:
        with self._explained():
            return [self._bell[0], self._connection.fileno()] if self._bell else []

    def close(self) -> None:
        self._closing.set()
        with self._turn:
            self._connection.close()
            for end in self._bell or ():
                os.close(end)
            self._bell = None

    def _ring(self, notification: psycopg.Notify) -> None:
        """Any query may be the one that receives a notification, so each is passed to `wait`."""
        if self._bell and notification.pid != self._session:
            with suppress(BlockingIOError):
                os.write(self._bell[1], b".")

    def _renew_lease(self) -> None:
        with suppress(SluiceError):  # the driver meets the same fault at its next query
            while not self._closing.wait(self.lease / 4):
                sql = f"UPDATE workers SET expires = {_NOW} + ? WHERE id = ?"
                self.rows(sql, self.lease, self.worker)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._turn, super()._transaction(begin):
            yield

    def _roll_back(self) -> None:
        with suppress(psycopg.Error):
            self._connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            said = without_password(" ".join(str(error).split()), self._url)
            message = f"the store at {address(self._url)} cannot be used: {said}"
            ended = (psycopg.errors.IdleInTransactionSessionTimeout, psycopg.OperationalError)
            fault = Unavailable if isinstance(error, ended) else SluiceError
            raise fault("store", message, ["sluice doctor"]) from None
