"""Hold a target: nothing more starts or lands, though it still takes submissions."""

from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_answer
from sluice.git import repository, targets
from sluice.queue import controls
from sluice.store import opening
from sluice.views import documents, wording
from sluice.views.reader import QueueReader


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="default: the main target")


def run(args: Namespace, paused: bool = True) -> None:
    repo = repository.find()
    name = targets.choose(repo, args.target).target
    with opening.for_writing(repo) as db:
        controls.set_paused(repo, db, name, paused)
        view = QueueReader(repo, db).target_view(name, outcomes=0)
    print_answer(args.json, documents.target(view), wording.target_report(view))
