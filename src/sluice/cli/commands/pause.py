"""Hold a target: nothing more starts or lands, though it still takes submissions."""

from argparse import Namespace

from sluice.cli.arguments import Parser
from sluice.cli.output import print_json, print_lines
from sluice.git import repository, targets
from sluice.queue import controls
from sluice.store import opening
from sluice.views import documents, wording
from sluice.views.reader import QueueReader


def configure(parser: Parser, paused: bool = True) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="default: the main target")
    parser.add_json()
    parser.set_defaults(paused=paused)


def run(args: Namespace) -> int:
    repo = repository.find()
    name = targets.choose(repo, args.target).target
    with opening.for_writing(repo) as db:
        controls.set_paused(repo, db, name, args.paused)
        branch = QueueReader(repo, db).branch(name, outcomes=0)
    if args.json:
        print_json(documents.branch(branch))
    else:
        print_lines(wording.branch_report(branch))
    return 0
