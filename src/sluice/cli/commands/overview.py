"""Show every target: its queue, the combinations under test and the newest outcomes."""

from argparse import Namespace

from sluice.cli.arguments import Parser
from sluice.cli.output import print_json, print_lines
from sluice.git import repository
from sluice.store import opening, workers
from sluice.views import documents, lookup, wording
from sluice.views.reader import QueueReader


def configure(parser: Parser) -> None:
    parser.add_json()


def run(args: Namespace) -> int:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        reader = QueueReader(repo, db)
        branches = [reader.branch(name, outcomes=8) for name in lookup.target_names(repo, db)]
        hosts = workers.serving(db)
    if args.json:
        print_json(documents.overview(branches, hosts))
    else:
        reports = [
            "\n".join(wording.branch_report(branch) + lookup.trouble(repo, branch.target.name))
            for branch in branches
        ]
        if hosts:
            reports.append(wording.hosts_line(hosts))
        print_lines(["\n\n".join(reports) or "There is no target yet.\nnext: sluice init"])
    return 0
