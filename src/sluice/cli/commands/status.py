"""Show a submission, a branch's newest submission, or a target's queue."""

from argparse import Namespace

from sluice.cli.arguments import Parser
from sluice.cli.output import print_json, print_lines
from sluice.git import repository
from sluice.store import opening
from sluice.views import documents, lookup, wording
from sluice.views.reader import QueueReader


def configure(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="N|BRANCH", help="default: the current branch")
    parser.add_json()


def run(args: Namespace) -> int:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        subject, reader = lookup.subject(repo, db, args.name), QueueReader(repo, db)
        if isinstance(subject, str):
            branch = reader.branch(subject, outcomes=0 if args.json else 3)
            if args.json:
                print_json(documents.branch(branch))
            else:
                unused = not (branch.queue or branch.outcomes)  # reading the policy is slow
                trouble = lookup.trouble(repo, subject) if unused else []
                print_lines(wording.branch_report(branch) + trouble)
        elif args.json:
            print_json(documents.submission(reader.standing(subject)))
        else:
            print_lines(wording.report(reader.standing(subject)))
    return 0
