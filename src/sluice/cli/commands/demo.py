"""Run the real queue on a scratch repository with several branches, one broken, one in conflict."""

import tempfile
from argparse import Namespace
from pathlib import Path

from sluice.cli import tour
from sluice.cli.arguments import Parser
from sluice.git import process


def configure(parser: Parser) -> None:
    parser.add_argument("--dir", type=Path, metavar="PATH", help="work in PATH/repo, and keep it")
    parser.add_argument(
        "--pace", type=float, default=4, metavar="SECONDS", help="the longest task's length"
    )


def run(args: Namespace) -> int:
    process.require_version("/")
    with tempfile.TemporaryDirectory(prefix="sluice-demo-", ignore_cleanup_errors=True) as scratch:
        tour.tour((args.dir or Path(scratch)).resolve(), max(0, args.pace))
    return 0
