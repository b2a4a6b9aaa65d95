"""Run the queue in the foreground, taking over from the background driver."""

import os
import sys
from argparse import Namespace

from sluice import sandbox, targets
from sluice.cli import drive
from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.errors import SluiceError
from sluice.git import process, repository
from sluice.rounds import controls
from sluice.store import machine
from sluice.store.records import Submission
from sluice.text import plain
from sluice.views import documents, wording
from sluice.views.branch import Standing


def configure(parser: Parser) -> None:
    parser.add_argument("--until-empty", action="store_true", help="stop when there is no work")
    parser.add_json()


def run(args: Namespace) -> int:
    repo, outcomes = repository.find(), list[object]()
    machine.check(repo.state_dir, write=False)
    if sandbox.inside(repo):
        message = "checks cannot run inside a client's sandbox; run this outside it"
        raise SluiceError("sandbox", message)
    process.require_version(repo.common_dir)
    targets.choose(repo, None)

    def show_outcomes(ended: list[Submission]) -> None:
        if args.json:
            outcomes.extend(documents.submission(Standing(each)) for each in ended)
        else:
            print(*(wording.headline(Standing(each)) for each in ended), sep="\n", flush=True)

    def show_message(message: str) -> None:
        print(plain(message), file=sys.stderr)

    try:
        drive.serve(
            repo, True, 0 if args.until_empty else float("inf"), show_outcomes, show_message
        )
    except KeyboardInterrupt:
        controls.nudge(repo)  # hand what is left back to the background
        raise
    if not os.path.isdir(repo.state_dir):
        raise SluiceError("store", f"{repo.state_dir} was removed, and the queue with it")
    if args.json:
        print_json({"schema": "sluice/run@1", "outcomes": outcomes})
    return 0
