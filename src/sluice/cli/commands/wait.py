"""Wait for a submission. If the wait is cut short, the submission stays in the queue."""

import sys
from argparse import ArgumentParser, Namespace

from sluice.cli import waiting
from sluice.cli.arguments import add_submission, add_timeout
from sluice.frontends.agents import caller
from sluice.git import repository
from sluice.store import opening
from sluice.system.driver_wakeup import wake_driver
from sluice.views import lookup


def configure(parser: ArgumentParser) -> None:
    add_submission(parser)
    add_timeout(parser)


def run(args: Namespace) -> int:
    repo = repository.find()
    db = opening.for_reading(repo)
    submission = lookup.submission(repo, db, args.name)
    # Only warn: a wait changes nothing, and sluice itself prints `sluice wait N` as a next step.
    if ambiguity := lookup.ambiguity(repo, db, args.name):
        print(f"waiting for #{submission.number}, though {ambiguity.message}", file=sys.stderr)
    if submission.ended is None:
        wake_driver(repo.common_dir)
    return waiting.wait_and_print(repo, db, submission, caller.identify(repo).session, args)
