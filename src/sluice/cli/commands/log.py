"""Print the output of the run that decides, or decided, a submission."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from sluice.cli.output import check_reader, in_colour
from sluice.git import repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.model.runs import Run
from sluice.model.text import plain, with_colours
from sluice.store import opening, runs, submissions
from sluice.views import logs, lookup, wording
from sluice.views.reader import QueueReader
from sluice.views.steps import log_argument


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="N", help="default: the current branch's newest")
    parser.add_argument("--check", action="store_true", help="the current branch's newest check")
    parser.add_argument("--task", metavar="T", help="only this task's output")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until it has ended")


def run(args: Namespace) -> None:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        found = lookup.check(repo, db) if args.check else lookup.submission(repo, db, args.name)
        lines = _lines(QueueReader(repo, db), found, args.task, args.follow)
        if args.json:
            _print_document(found, args.task, lines)
        else:
            clean = with_colours if in_colour(sys.stdout) else plain
            sys.stdout.writelines(clean(line.removesuffix("\n")) + "\n" for line in lines)


def _lines(reader: QueueReader, found: Submission, task: str | None, follow: bool) -> Iterator[str]:
    """When following, each run that takes over the decision is shown in its turn."""
    shown: set[int] = set()
    while True:
        deciding = lookup.deciding_run(reader.db, found)
        if deciding and deciding.id not in shown:
            if shown:
                print(f"sluice: now following run {deciding.id}", file=sys.stderr)
            shown.add(deciding.id)
            yield from _run_lines(reader, deciding, task, follow)
        if not follow or found.ended is not None:
            break
        check_reader()
        reader.db.wait(0.5)
        found = submissions.get(reader.db, found.number) or found
    if not shown:
        steps = [] if found.ended else [f"sluice log {log_argument(found)} --follow"]
        tense = "needed no run" if found.ended else "has had no run yet"
        raise SluiceError("no-run", f"{wording.label(found)} {tense}", steps)


def _run_lines(reader: QueueReader, deciding: Run, task: str | None, follow: bool) -> Iterator[str]:
    folder = logs.folder_of(reader, deciding)

    def wait_for_more() -> bool:
        check_reader()
        if not follow or folder.ending() or (runs.get(reader.db, deciding.id) or deciding).ended:
            return False
        time.sleep(0.1)
        return True

    return logs.lines(folder, task, wait_for_more)


def _print_document(found: Submission, task: str | None, lines: Iterator[str]) -> None:
    """Streams the JSON, because a log may be too large to hold in memory."""
    first = next(lines, None)  # any error comes now, before the document is begun
    head = json.dumps({"schema": "sluice/log@1", "number": found.number, "task": task})
    sys.stdout.write(f'{head[:-1]}, "lines": [')
    if first is not None:
        sys.stdout.write(json.dumps(plain(first.removesuffix("\n"))))
    sys.stdout.writelines(", " + json.dumps(plain(line.removesuffix("\n"))) for line in lines)
    print("]}")
