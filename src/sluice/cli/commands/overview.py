"""Show every target: its queue, the combinations under test and the newest outcomes."""

from argparse import Namespace

from sluice.cli.output import print_json, print_lines
from sluice.git import repository
from sluice.store import opening, workers
from sluice.views import documents, lookup, wording
from sluice.views.reader import QueueReader


def run(args: Namespace) -> None:
    repo = repository.find()
    with opening.for_reading(repo) as db:
        reader = QueueReader(repo, db)
        views = [reader.target_view(name, outcomes=8) for name in lookup.target_names(repo, db)]
        hosts = workers.serving(db)
    if args.json:
        print_json(documents.overview(views, hosts))
        return
    reports = [
        "\n".join(wording.target_report(view) + lookup.refusal_lines(repo, view.target.name))
        for view in views
    ]
    if hosts:
        reports.append(wording.hosts_line(hosts))
    print_lines(["\n\n".join(reports) or "There is no target yet.\nnext: sluice init"])
