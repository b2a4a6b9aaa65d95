"""Release a paused target."""

from sluice.cli.arguments import Parser
from sluice.cli.commands import pause
from sluice.cli.commands.pause import run

__all__ = ["configure", "run"]


def configure(parser: Parser) -> None:
    pause.configure(parser, paused=False)
