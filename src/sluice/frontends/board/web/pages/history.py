"""The two pages about the past: the timeline of runs, and plots of landing and task times."""

from collections.abc import Iterator

from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, parts
from sluice.frontends.board.web.pages.charts import percent
from sluice.frontends.board.web.pages.shell import Page, Query
from sluice.model import durations
from sluice.model.text import one_line
from sluice.views import stats, timeline, wording
from sluice.views.stats import Landings, TaskTrend

_PERIODS = {"Latest": None, "Hour": "1h", "Day": "24h", "Week": "168h"}
_MIN_COLUMNS = 16


def timeline_page(source: Source, query: Query) -> Page:
    snapshot = source.snapshot
    last = query.get("last") if query.get("last") in _PERIODS.values() else None
    period = durations.parse(last) if last else None
    runs = timeline.recent(source.store.db, source.store.archive, snapshot.live_runs, period)
    choices = (
        tag("a", name, href=parts.address("timeline", last=v), aria_current=v == last and "true")
        for name, v in _PERIODS.items()
    )
    heading = tag("header.heading", tag("h1", "Timeline"), tag("nav.choices", choices))
    if not runs.waterfalls:
        nothing = "No run in that time." if period else "No run yet. `sluice submit` starts one."
        return Page.of("Timeline", tag("section", heading, parts.empty(nothing)))
    chart = charts.timeline(runs, snapshot.now, snapshot.live_runs or runs.waterfalls[:1])
    cut = len(runs.waterfalls) >= timeline.MAX_RUNS
    note = tag("p.remark", f"These are the newest {len(runs.waterfalls)} runs.") if cut else None
    return Page.of("Timeline", tag("section", heading, chart, charts.legend(), note))


def trends_page(source: Source, query: Query) -> Page:
    db, snapshot = source.store.db, source.snapshot
    plots = [
        _time_to_land(panel.view.target.name, landings, snapshot.now)
        for panel in snapshot.panels
        if (landings := stats.landings(db, panel.view.target.name))
    ]
    tasks = stats.task_trends(db)
    lengths = _task_lengths(tasks) if tasks else parts.empty("No task has been timed yet.")
    return Page.of(
        "Trends",
        tag("h1.unseen", "Trends"),
        plots or parts.section("Time to land", parts.empty("Nothing has landed yet.")),
        parts.section("Task lengths", lengths, aside=tag("span", "the slowest first")),
    )


def _time_to_land(target: str, landings: Landings, now: float) -> Html:
    step = timeline.round_step(max(landings.secs), 4)
    top = (int(max(landings.secs)) // step + 1) * step
    columns = max(_MIN_COLUMNS, len(landings.secs))

    def level(kind: str, secs: float, label: str) -> Html:
        y = percent(1 - secs / top)
        line, text = tag("line", x2="100%", y1=y, y2=y), tag("text", label, y=y, dx=-8)
        return tag(f"g.{kind}", line, text)

    def bars() -> Iterator[Html]:
        for index, (each, secs) in enumerate(zip(landings.landed, landings.secs, strict=True)):
            text = wording.joined(wording.label(each), durations.elapsed(secs))
            bar = _column("running", index, columns, secs / top)
            href = parts.submission_address(each.number)
            yield tag("a", tag("title", text), bar, href=href, data_key=each.number)

    grid = (level("grid", secs, durations.limit(secs)) for secs in range(0, top + 1, step))
    figures = parts.facts(
        median=durations.elapsed(landings.median),
        **{"9 in 10 within": durations.elapsed(landings.p90)},
        slowest=durations.elapsed(max(landings.secs)),
        landings=str(len(landings.secs)),
    )
    first, last = (wording.ago(landings.landed[n].ended or 0, now) for n in (0, -1))
    card = tag(
        "figure.card.plot",
        figures,
        tag("svg", grid, bars(), level("median", landings.median, ""), role="group"),
        tag(
            "figcaption",
            f"A bar for each landing, from {first} to {last}. The dashes mark the median.",
        ),
    )
    return parts.section(f"Time to land on {one_line(target)}", card)


def _task_lengths(tasks: list[TaskTrend]) -> Html:
    names = ("Task", f"Newest {stats.LENGTHS_EACH} runs", "Usually", "Newest", "Failed")
    head = tag("thead", tag("tr", (tag("th", name, scope="col") for name in names)))
    return tag("div.card", tag("table.lengths", head, tag("tbody", map(_task_row, tasks))))


def _task_row(trend: TaskTrend) -> Html:
    longest = max(stored.result.secs for stored in trend.results)

    def bars() -> Iterator[Html]:
        for index, stored in enumerate(trend.results):
            result = stored.result
            text = wording.joined(f"run {stored.run}", result.state, durations.elapsed(result.secs))
            bar = _column(result.state, index, stats.LENGTHS_EACH, 0.72 * result.secs / longest)
            x = percent((index + 0.5) / stats.LENGTHS_EACH)
            cross = tag("text.failed", "×", x=x, y=9) if result.state == "failed" else None
            href = parts.address("run", id=stored.run, task=trend.name)
            yield tag("a", tag("title", text), bar, cross, href=href, tabindex=-1)

    newest = trend.results[-1]
    href = parts.address("run", id=newest.run, task=trend.name)
    return tag(
        "tr",
        tag("th", one_line(trend.name), scope="row"),
        tag("td", tag("svg", bars(), aria_hidden="true")),
        tag("td", "–" if trend.usual is None else durations.elapsed(round(trend.usual))),
        tag("td", tag("a", durations.elapsed(newest.result.secs), href=href)),
        tag("td.failed" if trend.failures else "td", f"{trend.failures}/{len(trend.results)}"),
    )


def _column(kind: str, index: int, columns: int, height: float) -> Html:
    height = max(0.02, height)
    x, width = percent((index + 0.14) / columns), percent(0.72 / columns)
    return tag(f"rect.{kind}", x=x, width=width, y=percent(1 - height), height=percent(height))
