"""Task runners, one module each, behind the protocol in `protocol.py`."""

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from sluice.runners.protocol import Runner

MODULES = {
    "tasks": "builtin",
    "command": "builtin",
    "moon": "moon",
    "turbo": "turbo",
    "nx": "nx",
}


def load(name: str) -> "Runner":
    import importlib

    return cast("Runner", importlib.import_module(f"sluice.runners.{MODULES[name]}"))
