"""The shared engine. Each repository has a schema of its own, so the queries need not know.

A driver uses one session for everything, and leads by a lock in it. The server ends a
session that is silent for a lease, so a host that was frozen or cut off can write nothing more.
"""

import os
import select
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sluice.model.errors import SluiceError
from sluice.model.urls import address, without_password
from sluice.store import identity
from sluice.store.database import Database, Unavailable

_NOW = "EXTRACT(EPOCH FROM clock_timestamp())::float8"
_OLDEST_SERVER = 14  # the first with idle_session_timeout
_ENCODINGS = ("UTF8", "SQL_ASCII")  # the only ones that take every character
_POOLER_PATIENCE = 1.0
_Connection = psycopg.Connection[Any]
_THIS_PROCESS = int.from_bytes(os.urandom(4)) >> 1


class Postgres(Database):
    shared = True
    BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(
        self,
        url: str,
        schema: str,
        worker: str,
        lease: float,
        timeout: float,
        check_pooler: bool = True,
    ) -> None:
        self._url, self._schema, self.worker, self.lease = url, schema, worker, lease
        self._lock_id = int(schema[-15:], 16)
        self.BEGIN_WRITING = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f" SELECT pg_advisory_xact_lock({self._lock_id}); NOTIFY {schema}"
        )
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._lease_thread: threading.Thread | None = None
        self._news_pipe: tuple[int, int] | None = None
        self._leads = False
        with self._as_sluice_error():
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
            f"SET search_path = {schema}; SET idle_in_transaction_session_timeout = {lease_ms}"
        )

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._lock, self._as_sluice_error():
            cursor = self._connection.execute(sql.replace("?", "%s").encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ? AND tablename = ?"
        return bool(self.rows(sql, self._schema, name))

    def create_schema(self) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")

    def now(self) -> float:
        return float(self.value(f"SELECT {_NOW}"))

    def reserve_worker(self) -> None:
        # The lock names the process too, since a session that it has lost may linger for a lease.
        key = int(identity.short_hash(f"{self._schema} {self.worker}"), 16) >> 33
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
        if self._lease_thread is None:
            self.execute(f"SET idle_session_timeout = {int(self.lease * 1000)}")
            # In a thread, so that a slow fetch or push does not pass for a dead host.
            self._lease_thread = threading.Thread(target=self._renew_lease, daemon=True)
            self._lease_thread.start()
        self._leads = self._leads or self.value(f"SELECT pg_try_advisory_lock({~self._lock_id})")
        return self._leads

    def give_up_lead(self) -> None:
        if self._leads:
            self._leads = not self.value(f"SELECT pg_advisory_unlock({~self._lock_id})")

    def wait(self, timeout: float) -> bool:
        if self._news_pipe is None:
            self._news_pipe = os.pipe()
            for end in self._news_pipe:
                os.set_blocking(end, False)
            self._connection.add_notify_handler(self._on_notify)
            self.execute(f"LISTEN {self._schema}")
            return True  # whatever was written before now went unheard
        pipe, socket = descriptors = self.news_descriptors()
        if socket in select.select(descriptors, [], [], max(0, timeout))[0]:
            self.execute("SELECT")  # reads the notifications, or finds the server gone
        with suppress(BlockingIOError):
            return bool(os.read(pipe, 1 << 16))
        return False

    def news_descriptors(self) -> list[int]:
        with self._as_sluice_error():
            return [self._news_pipe[0], self._connection.fileno()] if self._news_pipe else []

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self._connection.close()
            for end in self._news_pipe or ():
                os.close(end)
            self._news_pipe = None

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
        session = _own_session(self._connection, lambda: psycopg.connect(**options))
        if session is None:
            raise SluiceError(
                "store-pooled",
                f"the pooler at {address(self._url)} shares sessions among its clients, so two"
                " hosts could lead at once; connect directly, or set its pool_mode to session",
            )
        self._session = session

    def _on_notify(self, notification: psycopg.Notify) -> None:
        """Any query may be the one that receives a notification, so each is passed to `wait`."""
        if self._news_pipe and notification.pid != self._session:
            with suppress(BlockingIOError):
                os.write(self._news_pipe[1], b".")

    def _renew_lease(self) -> None:
        with suppress(SluiceError):  # the driver meets the same fault at its next query
            while not self._closing.wait(self.lease / 4):
                sql = f"UPDATE workers SET expires = {_NOW} + ? WHERE id = ?"
                self.rows(sql, self.lease, self.worker)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock, super()._transaction(begin):
            yield

    def _roll_back(self) -> None:
        with suppress(psycopg.Error):
            self._connection.rollback()

    @contextmanager
    def _as_sluice_error(self) -> Iterator[None]:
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


def _own_session(first: _Connection, connect: Callable[[], _Connection]) -> int | None:
    """The process id of the server's session, or None if other clients get that session too."""
    session = _session_id(first, None)
    if session == first.info.backend_pid:  # a pooler makes up the id that it gives at login
        return session
    with connect() as second:
        # A pool in session mode may be full. In any other mode, `first` has just freed a session.
        if (other := _session_id(second, _POOLER_PATIENCE)) is None:
            second.close()
            return session
        # A pooler hands out the session that was used last, or each one in turn.
        stays = _session_id(second, None) == other and _session_id(first, None) == session
    return session if stays and other != session else None


def _session_id(connection: _Connection, timeout: float | None) -> int | None:
    """Asks through libpq, since psycopg's own calls cannot give up waiting."""
    link = connection.pgconn
    link.send_query(b"SELECT pg_backend_pid()")
    if not select.select([link.socket], [], [], timeout)[0]:
        return None
    result, *_ = iter(link.get_result, None)
    if not result.ntuples:
        raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
    return int(result.get_value(0, 0) or 0)
