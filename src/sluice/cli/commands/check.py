"""Test this branch on the target's tip without landing it. A later submit reuses the passes."""

from argparse import ArgumentParser, Namespace

from sluice.cli.arguments import add_timeout
from sluice.cli.commands import submit


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--to", metavar="TARGET", help="default: the main target")
    add_timeout(parser)


def run(args: Namespace) -> int:
    return submit.queue(args, branch=None, wait=True, kind="check")
