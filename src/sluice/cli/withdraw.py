"""Take a submission out of the queue."""

from argparse import Namespace

from sluice.cli import waiting
from sluice.cli.arguments import Parser
from sluice.git import repository
from sluice.rounds import controls
from sluice.sessions import caller, outcomes
from sluice.store import opening
from sluice.views import lookup
from sluice.views.branch import Standing


def configure(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="N", help="default: the current branch's newest")
    parser.add_json()


def run(args: Namespace) -> int:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        submission = lookup.submission(repo, db, args.name)
    with opening.for_writing(repo) as db:
        submission = controls.withdraw(repo, db, submission)
    outcomes.mark_seen(repo, submission, caller.identify(repo).session)
    waiting.tell(Standing(submission), args.json)
    return 0
