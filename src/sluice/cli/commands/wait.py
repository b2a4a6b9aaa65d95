"""Wait for a submission. If the wait is cut short, the submission stays in the queue."""

import sys
from argparse import Namespace

from sluice.cli import waiting
from sluice.cli.arguments import Parser, add_waiting_options, name
from sluice.frontends.agents import caller
from sluice.git import repository
from sluice.queue import controls
from sluice.store import opening
from sluice.views import lookup


def configure(parser: Parser) -> None:
    parser.add_argument(
        "name", nargs="?", type=name, metavar="N", help="or a branch; default: the current one"
    )
    add_waiting_options(parser)


def run(args: Namespace) -> int:
    repo = repository.find()
    db = opening.for_reading(repo)
    submission = lookup.submission(repo, db, args.name)
    # Not refused: a wait changes nothing, and `sluice wait N` is a step that sluice prints.
    if ambiguity := lookup.ambiguity(repo, db, args.name):
        print(f"waiting for #{submission.number}, though {ambiguity.message}", file=sys.stderr)
    if submission.ended is None:
        controls.notify_driver(repo)
    return waiting.wait_and_tell(repo, db, submission, caller.identify(repo).session, args)
