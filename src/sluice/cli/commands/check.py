"""Test this branch on the target's tip without landing it. A later submit reuses the passes."""

from sluice.cli.arguments import Parser, add_waiting_options
from sluice.cli.commands.submit import run

__all__ = ["configure", "run"]


def configure(parser: Parser) -> None:
    parser.add_argument("--to", metavar="TARGET", help="default: the main target")
    add_waiting_options(parser)
    parser.set_defaults(
        kind="check",
        branch=None,
        no_wait=False,
        after=None,
        first=False,
        new_policy=False,
        allow=[],
    )
