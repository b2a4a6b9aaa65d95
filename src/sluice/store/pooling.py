"""Detects a pooler that does not keep each client on one session of the server."""

import select
from collections.abc import Callable
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]
_PATIENCE = 1.0


def own_session(first: Connection, connect: Callable[[], Connection]) -> int | None:
    """The process id of the server's session, or None if other clients get that session too."""
    session = _session(first, None)
    if session == first.info.backend_pid:  # a pooler makes up the id that it gives at login
        return session
    with connect() as second:
        # A pool in session mode may be full. In any other mode, `first` has just freed a session.
        if (other := _session(second, _PATIENCE)) is None:
            second.close()
            return session
        # A pooler hands out the session that was used last, or each one in turn.
        stays = _session(second, None) == other and _session(first, None) == session
    return session if stays and other != session else None


def _session(connection: Connection, timeout: float | None) -> int | None:
    """Asks through libpq, since psycopg's own calls cannot give up waiting."""
    link = connection.pgconn
    link.send_query(b"SELECT pg_backend_pid()")
    if not select.select([link.socket], [], [], timeout)[0]:
        return None
    result, *_ = iter(link.get_result, None)
    if not result.ntuples:
        raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
    return int(result.get_value(0, 0) or 0)
