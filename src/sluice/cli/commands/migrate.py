"""Move this repository's queue and history from SQLite to a shared PostgreSQL database."""

import os
from argparse import Namespace

from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.config import host_settings
from sluice.git import repository
from sluice.model import urls
from sluice.model.errors import ExitCode, SluiceError
from sluice.queue import controls, migration


def configure(parser: Parser) -> None:
    parser.add_argument(
        "url", nargs="?", metavar="URL", help="default: SLUICE_STORE, or the host's [store] url"
    )
    parser.add_json()


def run(args: Namespace) -> int:
    repo, configured = repository.find(), host_settings.read().store_url
    if not (url := args.url or configured):
        step = "SLUICE_STORE=postgresql://USER@HOST/DATABASE sluice migrate"
        raise SluiceError("usage", "name the database to move to", [step], ExitCode.USAGE)
    count = migration.migrate(repo, url)
    os.environ["SLUICE_STORE"] = url
    controls.notify_driver(repo)
    if args.json:
        print_json({"schema": "sluice/migration@1", "to": urls.address(url), "submissions": count})
    else:
        print(f"Moved {count} submissions and their runs to {urls.address(url)}.")
        if url != configured:
            print(f"next: set `url` under [store] in {host_settings.settings_path()}")
    return 0
