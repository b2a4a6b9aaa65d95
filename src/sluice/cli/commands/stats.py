"""Show time to land, slot use, and the slowest, most failing and flaky tasks."""

from argparse import Namespace

from sluice.cli.arguments import Parser, duration
from sluice.cli.output import print_json, print_lines
from sluice.git import repository
from sluice.store import opening
from sluice.views import stats


def configure(parser: Parser) -> None:
    parser.add_argument(
        "--last", type=duration, default="168h", metavar="D", help="default: a week, 168h"
    )
    parser.add_json()


def run(args: Namespace) -> int:
    with opening.for_reading(repository.find()) as db:
        found = stats.read(db, args.last)
    if args.json:
        print_json(stats.document(found))
    else:
        print_lines(stats.report(found))
    return 0
