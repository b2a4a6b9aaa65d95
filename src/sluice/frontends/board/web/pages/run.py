"""A run's page: its tasks, and the log of all of them or one."""

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, parts
from sluice.frontends.board.web.pages.parts import icon
from sluice.frontends.board.web.pages.shell import Page, Query, number_in
from sluice.model import durations
from sluice.model.errors import SluiceError
from sluice.model.runs import Run
from sluice.model.text import one_line
from sluice.store import runs, submissions
from sluice.views import wording
from sluice.views.waterfall import Waterfall

_MAX_MEMBERS = 20
_IN_VIEW = 11
"""With more tasks than these the list scrolls, so those that matter go first."""


def page(source: Source, query: Query) -> Page:
    snapshot, run, task = source.snapshot, find(source, query), query.get("task")
    live = (waterfall for waterfall in snapshot.live_runs if waterfall.run.id == run.id)
    waterfall = next(live, None) or source.store.archive.of(run)
    members = submissions.among(source.store.db, run.members[:_MAX_MEMBERS])
    links = [parts.link_to(members[number]) for number in run.members if number in members]
    if len(run.members) > _MAX_MEMBERS:
        links.append(tag("span", f"+{len(run.members) - _MAX_MEMBERS} more"))
    state = tag(f"span.pill.{waterfall.state}", icon(waterfall.state), waterfall.verdict)
    heading = tag("h1", tag("span.number", f"Run {run.id}"), " ", waterfall.title)
    facts = parts.facts(
        target=one_line(run.target),
        on=parts.commit(run.base),
        commit=parts.commit(run.commit),
        host=one_line(run.host),
        ended=wording.ago(run.ended, snapshot.now) if run.ended else None,
        took=durations.elapsed(waterfall.secs) if run.ended else None,
        holds=links,
    )
    line = waterfall.live and tag("p.progress", wording.progress_line(waterfall.live))
    bars = waterfall.bars if len(waterfall.bars) <= _IN_VIEW else waterfall.by_importance()
    chart = charts.tasks(waterfall, bars, task)
    tasks = tag("div.card.run.whole", line and tag("header", line), chart, id="tasks")
    return Page.of(
        f"Run {run.id}",
        tag("header.subject", heading, state, facts),
        tasks if line or chart else None,
        log(waterfall, task, parts.run_address(run)),
    )


def find(source: Source, query: Query) -> Run:
    number = number_in(query, "id")
    if abs(number) < 2**31 and (run := runs.get(source.store.db, number)):
        return run
    raise SluiceError("unknown-run", f"there is no run {number}, or it has been cleared away")


def log(waterfall: Waterfall, task: str | None, whole: str) -> Html:
    """`assets/log.js` fills the element. `whole` is where to find every task's output."""
    title = f"Log of {one_line(task)}" if task else "Log"
    link = tag("a", f"All of run {waterfall.run.id}", href=whole) if task else None
    source = parts.address("log", id=waterfall.run.id, task=task)
    viewer = tag("run-log", src=source, data_key=source, aria_label=title)
    return parts.section(title, viewer, aside=link, id="log")
