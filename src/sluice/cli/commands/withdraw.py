"""Take a submission out of the queue."""

from argparse import Namespace

from sluice.cli import waiting
from sluice.cli.arguments import add_submission
from sluice.frontends.agents import caller
from sluice.git import repository
from sluice.model.errors import SluiceError
from sluice.queue import controls
from sluice.store import identity, opening
from sluice.views import lookup
from sluice.views.reader import SubmissionView

configure = add_submission


def run(args: Namespace) -> None:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        if ambiguity := lookup.ambiguity(repo, db, args.name):
            raise ambiguity
        submission = lookup.submission(repo, db, args.name)
        if db.shared and args.name is None and not identity.is_ours(repo, submission):
            message = f"this host has not submitted {submission.branch}; {submission.host} has"
            raise SluiceError("unknown-submission", message, [f"sluice status {submission.number}"])
    with opening.for_writing(repo) as db:
        submission = controls.withdraw(repo, db, submission)
    waiting.print_submission(SubmissionView(submission), args.json)
    waiting.mark_seen_if_printed(repo, submission, caller.identify(repo).session)
