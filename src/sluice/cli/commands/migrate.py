"""Move this repository's queue and history from SQLite to a shared PostgreSQL database."""

import os
from argparse import ArgumentParser, Namespace

from sluice.cli.output import print_answer
from sluice.config import host_settings
from sluice.git import repository
from sluice.model import urls
from sluice.model.errors import ExitCode, SluiceError
from sluice.queue import migration
from sluice.system.driver_wakeup import wake_driver


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "url", nargs="?", metavar="URL", help="default: SLUICE_STORE, or the host's [store] url"
    )


def run(args: Namespace) -> None:
    repo, configured = repository.find(), host_settings.read().store_url
    if not (url := args.url or configured):
        step = "SLUICE_STORE=postgresql://USER@HOST/DATABASE sluice migrate"
        raise SluiceError("usage", "name the database to move to", [step], ExitCode.USAGE)
    count = migration.migrate(repo, url)
    os.environ["SLUICE_STORE"] = url
    wake_driver(repo.common_dir)
    address = urls.address(url)
    lines = [f"Moved {count} submissions and their runs to {address}."]
    if url != configured:
        lines.append(f"next: set `url` under [store] in {host_settings.settings_path()}")
    document = {"schema": "sluice/migration@1", "to": address, "submissions": count}
    print_answer(args.json, document, lines)
