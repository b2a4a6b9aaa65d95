"""Who may see the board: whoever has the token, at an address that really is this machine."""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
    """Middleware that checks each request. The application sees its paths without the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        inner = {**scope, "root_path": f"/{self._token}"}
        await (self._refusal(scope) or self._app)(inner, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        # DNS rebinding needs another host name. Any port is allowed, so that `ssh -L` works.
        name, _, port = Headers(scope=scope).get("host", "").partition(":")
        if name.lower() not in _HOSTS or (port and not port.isdigit()):
            return PlainTextResponse(_WRONG_HOST, 403)
        first = scope["path"].removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(first.encode(), self._token.encode()):
            return PlainTextResponse(_WRONG_TOKEN, 403)
        return None
