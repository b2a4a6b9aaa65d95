"""The agent clients by name. A new client is one new module and one name in `CLIENTS`."""

import sys
from typing import TYPE_CHECKING, cast

from sluice.model.errors import ExitCode, SluiceError

if TYPE_CHECKING:
    from sluice.frontends.agents.clients.protocol import Client

CLIENTS = ("claude", "codex", "gemini")


def load_client(name: str) -> "Client":
    if name not in CLIENTS:
        message = f"{name!r:.60} is not a client; the clients are {', '.join(CLIENTS)}"
        raise SluiceError("usage", message, ["sluice setup --help"], ExitCode.USAGE)
    __import__(f"{__package__}.{name}")
    return cast("Client", sys.modules[f"{__package__}.{name}"])
