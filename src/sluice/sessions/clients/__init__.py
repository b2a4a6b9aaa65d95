"""One module per agent client. A new client is one new module and one name in `NAMES`."""

import sys
from typing import TYPE_CHECKING, cast

from sluice.errors import Exit, SluiceError

if TYPE_CHECKING:
    from sluice.sessions.clients.protocol import Client

NAMES = ("claude", "codex", "gemini")


def load(name: str) -> "Client":
    if name not in NAMES:
        message = f"{name!r:.60} is not a client; the clients are {', '.join(NAMES)}"
        raise SluiceError("usage", message, ["sluice setup --help"], Exit.USAGE)
    __import__(f"{__name__}.{name}")
    return cast("Client", sys.modules[f"{__name__}.{name}"])
