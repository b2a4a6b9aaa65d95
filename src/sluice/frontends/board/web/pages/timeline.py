"""The timeline: every recent run on one axis, each opening into its tasks."""

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import tag
from sluice.frontends.board.web.pages import charts, parts
from sluice.frontends.board.web.pages.shell import Page, Query
from sluice.model import durations
from sluice.views import timeline

_PERIODS = {"Latest": None, "Hour": "1h", "Day": "24h", "Week": "168h"}


def page(source: Source, query: Query) -> Page:
    snapshot = source.snapshot
    last = query.get("last") if query.get("last") in _PERIODS.values() else None
    period = durations.parse(last) if last else None
    runs = timeline.read(source.store.db, source.store.archive, snapshot.going, period)
    choices = (
        tag("a", name, href=parts.address("timeline", last=v), aria_current=v == last and "true")
        for name, v in _PERIODS.items()
    )
    heading = tag("header.heading", tag("h1", "Timeline"), tag("nav.choices", choices))
    if not runs.falls:
        nothing = "No run in that time." if period else "No run yet. `sluice submit` starts one."
        return Page.of("Timeline", tag("section", heading, parts.empty(nothing)))
    chart = charts.timeline(runs, snapshot.now, snapshot.going or runs.falls[:1])
    cut = len(runs.falls) >= timeline.MOST_RUNS
    note = tag("p.remark", f"These are the newest {len(runs.falls)} runs.") if cut else None
    return Page.of("Timeline", tag("section", heading, chart, charts.legend(), note))
