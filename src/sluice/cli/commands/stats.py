"""Show time to land, slot use, and the slowest, most failing and flaky tasks."""

from argparse import ArgumentParser, Namespace

from sluice.cli.arguments import duration
from sluice.cli.output import print_answer
from sluice.git import repository
from sluice.store import opening
from sluice.views import stats


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--last", type=duration, default="168h", metavar="D", help="default: a week, 168h"
    )


def run(args: Namespace) -> None:
    with opening.for_reading(repository.find()) as db:
        found = stats.read(db, args.last)
    print_answer(args.json, stats.document(found), stats.report(found))
