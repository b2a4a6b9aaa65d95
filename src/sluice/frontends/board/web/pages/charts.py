"""Waterfalls and timelines. They are SVG in percentages, since the page allows no inline style."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sluice.frontends.board.web.markup import Content, Html, tag
from sluice.frontends.board.web.pages.parts import icon, run_address
from sluice.model import durations
from sluice.model.text import one_line
from sluice.views.timeline import Timeline
from sluice.views.waterfall import Bar, Waterfall

_TASKS_IN_A_TIMELINE = 10


class Axis(NamedTuple):
    start: float
    end: float
    ticks: Sequence[tuple[float, str]] = ()
    now: float | None = None

    def at(self, instant: float) -> str:
        return percent((instant - self.start) / (self.end - self.start))

    def box(self, kind: str, start: float, end: float) -> Html:
        width = percent(max(0.004, (end - start) / (self.end - self.start)))
        return tag(f"rect.{kind}", x=self.at(start), width=width)

    def line(self, kind: str, instant: float) -> Html:
        return tag(f"line.{kind}", x1=self.at(instant), x2=self.at(instant), y2="100%")

    def track(self, *shapes: Content) -> Html:
        grid = (self.line("grid", instant) for instant, _ in self.ticks)
        now = None if self.now is None else self.line("now", self.now)
        return tag("svg.track", grid, *shapes, now, aria_hidden="true")


def percent(fraction: float) -> str:
    return f"{min(1, max(0, fraction)):.2%}"


def tasks(waterfall: Waterfall, bars: Sequence[Bar], chosen: str | None = None) -> Html | None:
    """A run by itself, on an axis of its own."""
    if not waterfall.bars:
        return None
    start = waterfall.start
    now = start + waterfall.secs if waterfall.live else None
    rows = _task_rows(waterfall, Axis(start, start + waterfall.span, now=now), bars, chosen)
    return tag("div.chart.terse" if all(len(bar.name) <= 9 for bar in bars) else "div.chart", rows)


def timeline(runs: Timeline, now: float, opened: Sequence[Waterfall]) -> Html:
    is_live = any(waterfall.live for waterfall in runs.waterfalls)
    axis = Axis(runs.start, runs.end, runs.ticks(), now if is_live else None)
    margin = (axis.end - axis.start) / 20  # on a phone, a label any nearer the edge is cut off
    labels = (
        tag(
            "text" if axis.start + margin < at < axis.end - margin else "text.edge",
            label,
            x=axis.at(at),
            y="65%",
        )
        for at, label in axis.ticks
    )
    scale = tag("div.row.scale", tag("svg.track", labels), aria_hidden="true")
    rows = (_run_rows(waterfall, axis, waterfall in opened) for waterfall in runs.waterfalls)
    return tag("div.card.chart.timeline", scale, rows)


def legend() -> Html:
    keys = {"running": "so far", "usual": "expected", "passed": "passed", "failed": "failed"}
    swatches = (
        tag("span", tag("svg.track", tag(f"rect.{kind}", width="100%")), meaning)
        for kind, meaning in keys.items()
    )
    return tag("p.legend", swatches, aria_hidden="true")


def _run_rows(waterfall: Waterfall, axis: Axis, is_open: bool) -> Html:
    run, start, title = waterfall.run, waterfall.start, waterfall.title
    reached, end = start + waterfall.secs, start + waterfall.span
    usual = axis.box("usual", reached, end) if waterfall.live and end > reached else None
    summary = tag(
        "summary.row",
        tag("span.label", icon(waterfall.state), tag("span", title), title=title),
        axis.track(usual, axis.box(waterfall.state, start, reached)),
        tag("span.clock", durations.elapsed(waterfall.secs)),
        tag(f"span.note.{waterfall.state}", waterfall.verdict),
    )
    whole = tag("a.row.rest", f"Run {run.id} and its log", href=run_address(run))
    rows = _task_rows(waterfall, axis, waterfall.most_important(_TASKS_IN_A_TIMELINE))
    return tag("details", summary, rows, whole, id=f"run-{run.id}", open=is_open)


def _task_rows(
    waterfall: Waterfall, axis: Axis, bars: Sequence[Bar], chosen: str | None = None
) -> Iterator[Html]:
    for bar in bars:
        name = one_line(bar.name)
        yield tag(
            f"a.row.task.is-{bar.state}",
            tag("span.label", icon(bar.state, spoken=True), tag("span", name), title=name),
            axis.track(_boxes(bar, axis, waterfall.start)),
            tag("span.clock", bar.clock),
            tag("span.note.overdue" if bar.overdue else "span.note", bar.usually),
            href=run_address(waterfall.run, bar.name),
            aria_current=bar.name == chosen and "true",
            data_key=name,
        )
    if rest := waterfall.summarise_hidden(bars):
        yield tag("a.row.rest", rest, href=run_address(waterfall.run))


def _boxes(bar: Bar, axis: Axis, origin: float) -> Iterator[Html]:
    if bar.start is None or bar.state == "replayed":
        return
    start = origin + bar.start
    if bar.expected_end > (so_far := bar.start + (bar.secs or 0)):
        yield axis.box("usual", origin + so_far, origin + bar.expected_end)
    if bar.secs is not None:
        yield axis.box("overdue" if bar.overdue else bar.state, start, start + bar.secs)
