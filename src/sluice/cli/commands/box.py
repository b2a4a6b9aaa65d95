"""Show an agent session's status box."""

import time
from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_json
from sluice.frontends.agents import box, caller, drawing
from sluice.git import repository


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--session", metavar="ID", help="default: the caller's, else the newest in this worktree"
    )


def run(args: Namespace) -> None:
    repo, now = repository.find(), time.time()
    shown = box.read(repo, args.session or caller.default_session(repo, now), now)
    if args.json:
        print_json(box.document(repo, shown))
    else:
        print("\n".join(drawing.frame(drawing.rows(repo, shown))) or drawing.NO_SESSION)
