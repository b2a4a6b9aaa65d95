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

from sluice.model.errors import SluiceError
from sluice.model.urls import address, without_password
from sluice.store import identity, pooling
from sluice.store.database import Database, Unavailable

_NOW = "EXTRACT(EPOCH FROM clock_timestamp())::float8"
_OLDEST_SERVER = 14  # the first with idle_session_timeout
_ENCODINGS = ("UTF8", "SQL_ASCII")  # the only ones that take every character
_THIS_PROCESS = int.from_bytes(os.urandom(4)) >> 1


class Postgres(Database):
    shared = True
    BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(
        self,
        url: str,
        room: str,
        worker: str,
        lease: float,
        timeout: float,
        check_pooler: bool = True,
    ) -> None:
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
            options = _options(url, lease, timeout)
            self._connection = psycopg.connect(autocommit=True, **options)
            self._session = self._connection.info.backend_pid
            try:
                self._check_server()
                if check_pooler:
                    self._check_pooler(options)
            except BaseException:
                self._connection.close()
                raise
        lease_ms = int(lease * 1000)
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

    def reserve_worker(self) -> None:
        # The lock names the process too, since a session that it has lost may linger for a lease.
        key = int(identity.short_hash(f"{self._room} {self.worker}"), 16) >> 33
        self.execute(f"SELECT pg_advisory_lock_shared({key}, {_THIS_PROCESS})")
        others = f"""
            SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 2
            AND classid = {key} AND objid != {_THIS_PROCESS}
        """
        if self.execute(others):
            raise SluiceError(
                "same-host-id",
                f"another driver serves this queue as {self.worker}; if this machine is an image"
                f" of that one, remove sluice/{identity.FILE} from this clone's git folder",
            )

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

    def _check_server(self) -> None:
        info = self._connection.info
        if info.server_version < _OLDEST_SERVER * 10000:
            raise SluiceError("store", f"sluice needs PostgreSQL {_OLDEST_SERVER} or newer")
        if (encoding := info.parameter_status("server_encoding")) not in _ENCODINGS:
            raise SluiceError(
                "store-encoding",
                f"the store at {address(self._url)} has the encoding {encoding}, which cannot hold"
                " all that a check may print; use a database made with"
                " `createdb --encoding=UTF8 --locale=C --template=template0`",
            )

    def _check_pooler(self, options: dict[str, Any]) -> None:
        session = pooling.own_session(self._connection, lambda: psycopg.connect(**options))
        if session is None:
            raise SluiceError(
                "store-pooled",
                f"the pooler at {address(self._url)} shares sessions among its clients, so two"
                " hosts could lead at once; connect directly, or set its pool_mode to session",
            )
        self._session = session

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


def _options(url: str, lease: float, timeout: float) -> dict[str, Any]:
    """The URL may override all but the encoding."""
    probe_secs = min(max(1, int(lease / 4)), 3600)  # Linux refuses much longer ones
    return {
        "application_name": "sluice",
        "connect_timeout": min(5, max(2, int(timeout))),
        # The timeout covers only data that is on its way. Keepalives cover the wait for an answer.
        "tcp_user_timeout": int(lease * 1000),
        "keepalives_idle": probe_secs,
        "keepalives_interval": probe_secs,
        "keepalives_count": 3,
        **conninfo_to_dict(url),
        "client_encoding": "utf8",
    }
