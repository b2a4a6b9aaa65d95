"""Show a submission, a branch's newest submission, or a target's queue."""

from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_answer
from sluice.git import repository
from sluice.store import opening
from sluice.views import documents, lookup, wording
from sluice.views.reader import QueueReader


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="N|BRANCH", help="default: the current branch")


def run(args: Namespace) -> None:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        subject, reader = lookup.subject(repo, db, args.name), QueueReader(repo, db)
        if isinstance(subject, str):
            target = reader.target_view(subject, outcomes=0 if args.json else 3)
            document, lines = documents.target(target), wording.target_report(target)
            if not (args.json or target.queue or target.outcomes):  # reading the policy is slow
                lines += lookup.refusal_lines(repo, subject)
        else:
            view = reader.submission_view(subject)
            document, lines = documents.submission(view), wording.report(view)
    print_answer(args.json, document, lines)
