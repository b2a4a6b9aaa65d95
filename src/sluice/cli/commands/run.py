"""Run the queue in the foreground, taking over from the background driver."""

import os
import sys
from argparse import ArgumentParser, Namespace

from sluice.cli.commands import drive
from sluice.cli.output import print_json
from sluice.git import process, repository, targets
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.model.text import plain
from sluice.store import machine
from sluice.system import client_sandbox
from sluice.system.driver_wakeup import wake_driver
from sluice.views import documents, wording
from sluice.views.reader import SubmissionView


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--until-empty", action="store_true", help="stop when there is no work")


def run(args: Namespace) -> None:
    repo, outcomes = repository.find(), list[object]()
    machine.check(repo.state_dir, write=False)
    if client_sandbox.inside(repo.common_dir):
        message = "checks cannot run inside a client's sandbox; run this outside it"
        raise SluiceError("sandbox", message)
    process.require_version(repo.common_dir)
    targets.choose(repo, None)

    def show_outcomes(ended: list[Submission]) -> None:
        if args.json:
            outcomes.extend(documents.submission(SubmissionView(each)) for each in ended)
        else:
            print(*(wording.headline(SubmissionView(each)) for each in ended), sep="\n", flush=True)

    def show_message(message: str) -> None:
        print(plain(message), file=sys.stderr)

    linger = 0 if args.until_empty else float("inf")
    try:
        drive.serve(repo, True, linger, show_outcomes, show_message)
    except KeyboardInterrupt:
        wake_driver(repo.common_dir)  # hand what is left back to the background
        raise
    if not os.path.isdir(repo.state_dir):
        raise SluiceError("store", f"{repo.state_dir} was removed, and the queue with it")
    if args.json:
        print_json({"schema": "sluice/run@1", "outcomes": outcomes})
