"""Who may see the board: whoever has the token, at an address that really is this machine.

Each start has a new token, yet open pages carry on. The token is an HMAC of a random salt under a
key that lasts, and a page that was let in holds that key in memory. After a restart it asks for
the new salt, with proof that the server has the key too. So whatever else takes the port in the
meantime gets nothing that a later board will accept, and cannot pass for the board.
"""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from typing import NamedTuple

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluice.git.repository import Repository
from sluice.system import host

_HOSTS = ("127.0.0.1", "localhost")
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{what} 'none'" for what in ("base-uri", "form-action", "frame-ancestors")),
    "require-trusted-types-for 'script'",
    "trusted-types board",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_WRONG_HOST = "The board answers only at 127.0.0.1 and localhost.\n"
_WRONG_TOKEN = (
    "This address does not have the board's token, which is new each time that it starts.\n"
    "Open the address that `sluice board --web` printed.\n"
)


class Access(NamedTuple):
    key: str
    port: int
    salt: str

    @classmethod
    def new(cls, repo: Repository, port: int) -> "Access":
        key = hmac.digest(_secret(), os.fsencode(repo.common_dir), "sha256").hex()
        return cls(key, port, secrets.token_hex(16))

    @property
    def token(self) -> str:
        return self._sign("token")[:32]

    def renewal(self, nonce: str) -> dict[str, str]:
        """Of no use without the key. `assets/connection.js` is the other side of this."""
        return {"salt": self.salt, "proof": self._sign(f"proof {nonce}")}

    def _sign(self, purpose: str) -> str:
        # With the port in it, what a board on another port says cannot be passed along.
        message = f"{self.port} {self.salt} {purpose}"
        return hmac.digest(self.key.encode(), message.encode(), "sha256").hex()


class Guard:
    """Stands before the application, which sees its paths without the token."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        inner = {**scope, "root_path": f"/{self._access.token}"}
        await (self._own_answer(scope) or self._app)(inner, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        # Any port will do, for the sake of `ssh -L`: it is a name that DNS rebinding relies on.
        name, _, port = Headers(scope=scope).get("host", "").partition(":")
        if name.lower() not in _HOSTS or (port and not port.isdigit()):
            return PlainTextResponse(_WRONG_HOST, 403)
        first, _, rest = scope["path"].removeprefix("/").partition("/")
        if first == "renew":
            return JSONResponse(self._access.renewal(rest))
        if not hmac.compare_digest(first.encode(), self._access.token.encode()):
            return PlainTextResponse(_WRONG_TOKEN, 403)
        return None


def _secret() -> bytes:
    """The user's own. Where it cannot be kept, all works but carrying on after a restart."""
    path = os.path.join(host.cache_dir(), "board-key.1")
    fresh = secrets.token_bytes(32)
    with suppress(OSError):
        os.makedirs(host.cache_dir(), 0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=host.cache_dir(), buffering=0) as draft:
            draft.write(fresh)
            os.link(draft.name, path)  # fails if there is one, so the first to make it wins
    with suppress(OSError), open(path, "rb") as file:
        status, kept = os.fstat(file.fileno()), file.read(64)
        if status.st_uid == os.getuid() and not status.st_mode & 0o077 and len(kept) == len(fresh):
            return kept
    return fresh
