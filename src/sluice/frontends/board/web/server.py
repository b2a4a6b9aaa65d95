"""Takes a port on loopback, and runs the application on it until it is told to stop."""

import asyncio
import errno
import os
import secrets
import socket
import zlib
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn

from sluice.frontends.board.web import app
from sluice.frontends.board.web.hub import Hub
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError

_LOOPBACK = "127.0.0.1"
_FIRST_PORT, _PORTS = 7500, 400


def serve(repo: Repository, port: int | None, announce: Callable[[str], None]) -> None:
    with _listen(repo, port) as listener, closing(Hub(repo)) as hub:
        token = secrets.token_hex(16)
        config = uvicorn.Config(
            app.build(hub, token),
            log_level="error",
            access_log=False,  # it would print the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        _Server(config, hub).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, hub: Hub) -> None:
        super().__init__(config)
        self._hub = hub

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn waits for every response to end, and a stream of events never would."""
        asyncio.get_running_loop().call_soon_threadsafe(self._hub.end_streams)
        super().handle_exit(sig, frame)


def _listen(repo: Repository, port: int | None) -> socket.socket:
    """A repository has the same port each time, so that a forwarded port goes on working."""
    usual = _FIRST_PORT + zlib.crc32(os.fsencode(repo.common_dir)) % _PORTS
    for candidate in [port] if port is not None else [*range(usual, usual + 20), 0]:
        try:
            return socket.create_server((_LOOPBACK, candidate))
        except OSError as error:
            number = error.errno or 0
    problem = "is in use" if number == errno.EADDRINUSE else f"is refused: {os.strerror(number)}"
    message = f"port {candidate} {problem}; name another, or leave --port out to take a free one"
    raise SluiceError("port-unavailable", message, ["sluice board --web"])
