"""A run's page: its tasks, and the log of all of them or one."""

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, parts
from sluice.frontends.board.web.pages.icons import icon
from sluice.frontends.board.web.pages.shell import Page, Query, number_in
from sluice.model import durations
from sluice.model.errors import SluiceError
from sluice.model.records import Run
from sluice.model.text import one_line
from sluice.store import runs, submissions
from sluice.views import waterfall, wording
from sluice.views.waterfall import Waterfall

_MOST_MEMBERS = 20
_IN_VIEW = 11
"""With more tasks than these the list scrolls, so those that matter go first."""


def page(source: Source, query: Query) -> Page:
    snapshot, run, task = source.snapshot, find(source, query), query.get("task")
    going = (fall for fall in snapshot.going if fall.run.id == run.id)
    fall = next(going, None) or source.store.archive.of(run)
    members = submissions.among(source.store.db, run.members[:_MOST_MEMBERS])
    held = [parts.link_to(members[number]) for number in run.members if number in members]
    if len(run.members) > _MOST_MEMBERS:
        held.append(tag("span", f"+{len(run.members) - _MOST_MEMBERS} more"))
    state = tag(f"span.pill.{fall.state}", icon(fall.state), waterfall.verdict(fall))
    heading = tag("h1", tag("span.number", f"Run {run.id}"), " ", waterfall.title(fall))
    facts = parts.facts(
        target=one_line(run.target),
        on=parts.commit(run.base),
        commit=parts.commit(run.commit),
        host=one_line(run.host),
        ended=wording.ago(run.ended, snapshot.now) if run.ended else None,
        took=durations.elapsed(fall.secs) if run.ended else None,
        holds=held,
    )
    line = fall.combination and tag("p.progress", wording.progress_line(fall.combination))
    chart = charts.tasks(fall, fall.bars if len(fall.bars) <= _IN_VIEW else fall.by_notice(), task)
    tasks = tag("div.card.run.whole", line and tag("header", line), chart, id="tasks")
    return Page.of(
        f"Run {run.id}",
        tag("header.subject", heading, state, facts),
        tasks if line or chart else None,
        log(fall, task, parts.run_address(run)),
    )


def find(source: Source, query: Query) -> Run:
    number = number_in(query, "id")
    if abs(number) < 2**31 and (run := runs.get(source.store.db, number)):
        return run
    raise SluiceError("unknown-run", f"there is no run {number}, or it has been cleared away")


def log(fall: Waterfall, task: str | None, whole: str) -> Html:
    """`assets/log.js` fills the element. `whole` is where to find every task's output."""
    title = f"Log of {one_line(task)}" if task else "Log"
    link = tag("a", f"All of run {fall.run.id}", href=whole) if task else None
    source = parts.address("log", id=fall.run.id, task=task)
    viewer = tag("run-log", src=source, data_key=source, aria_label=title)
    return parts.section(title, viewer, aside=link, id="log")
