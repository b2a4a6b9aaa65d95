"""Move this repository's queue and history from SQLite to a shared PostgreSQL database."""

import os
from argparse import Namespace

from sluice import host
from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.errors import Exit, SluiceError
from sluice.git import repository
from sluice.rounds import controls, migration
from sluice.store import shared


def configure(parser: Parser) -> None:
    parser.add_argument(
        "url", nargs="?", metavar="URL", help="default: SLUICE_STORE, or the host's [store] url"
    )
    parser.add_json()


def run(args: Namespace) -> int:
    repo, configured = repository.find(), host.settings().store_url
    if not (url := args.url or configured):
        step = "SLUICE_STORE=postgresql://USER@HOST/DATABASE sluice migrate"
        raise SluiceError("usage", "name the database to move to", [step], Exit.USAGE)
    count = migration.migrate(repo, url)
    os.environ["SLUICE_STORE"] = url
    controls.nudge(repo)
    if args.json:
        print_json(
            {"schema": "sluice/migration@1", "to": shared.address(url), "submissions": count}
        )
    else:
        print(f"Moved {count} submissions and their runs to {shared.address(url)}.")
        if url != configured:
            print(f"next: set `url` under [store] in {host.settings_path()}")
    return 0
