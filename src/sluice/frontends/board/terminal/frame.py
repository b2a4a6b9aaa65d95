"""Lays a snapshot out as lines of a given width, with as much detail as the height allows."""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from rich.text import Text

from sluice.frontends.board.agents import Agent
from sluice.frontends.board.snapshot import NO_TARGET, NO_WORK, BoardSnapshot, TargetPanel
from sluice.frontends.board.terminal.cells import (
    GAP,
    fit,
    mark,
    marked,
    spread,
    style_of,
    task_rows,
    widest,
    wrapped,
)
from sluice.model.text import one_line
from sluice.views import wording
from sluice.views.reader import SubmissionView
from sluice.views.waterfall import Waterfall

WIDEST = 120
_Row = TypeVar("_Row")


class Detail(NamedTuple):
    """The most rows of each kind."""

    queue: int
    runs: int
    tasks: int
    outcomes: int
    agents: int
    spaced: bool = True

    @property
    def gap(self) -> list[Text]:
        return [Text()] if self.spaced else []


_ALL = sys.maxsize
EVERYTHING = Detail(_ALL, _ALL, _ALL, _ALL, _ALL)
_TIERS = (
    Detail(30, 8, 16, 12, 20),
    Detail(20, 8, 10, 8, 16),
    Detail(12, 6, 6, 5, 12),
    Detail(10, 4, 5, 4, 10),
    Detail(8, 4, 4, 3, 10),
    Detail(8, 4, 4, 3, 8, spaced=False),
    Detail(8, 4, 4, 2, 8, spaced=False),
    Detail(6, 4, 3, 2, 6, spaced=False),
    Detail(8, 4, 0, 4, 8, spaced=False),
    Detail(6, 3, 0, 3, 5, spaced=False),
    Detail(4, 2, 0, 2, 4, spaced=False),
    Detail(3, 2, 0, 1, 3, spaced=False),
    Detail(2, 1, 0, 1, 2, spaced=False),
)


def fitted(snapshot: BoardSnapshot, width: int, height: int) -> list[Text]:
    """In a window too small for the least detail, these are more lines than fit."""
    for detail in (EVERYTHING, *_TIERS):
        if _fewest_lines(snapshot, detail) <= height:
            found = lines(snapshot, width, detail)
            if len(found) <= height:
                return found
    return lines(snapshot, width, _TIERS[-1])


def lines(snapshot: BoardSnapshot, width: int, detail: Detail) -> list[Text]:
    width = min(width, WIDEST)
    name = Text.assemble(("sluice", "bold cyan"), " ", (snapshot.name, "bold"))
    found = [spread(name, Text(snapshot.summary(), "dim"), width)]
    alerts = snapshot.alerts()
    for alert in (shown := _first(alerts, detail.outcomes)):
        found += marked("stuck", alert.text, width, "yellow")
    found += _more(len(alerts) - len(shown), "that need you")
    for panel in snapshot.panels:
        found += _panel(panel, width, detail)
    if not (snapshot.panels or snapshot.store_error):
        found += [Text(), *wrapped(NO_TARGET, width, "")]
    if snapshot.outcomes:
        found += _outcomes(snapshot, width, detail)
    if snapshot.agents:
        found += _agents(snapshot.agents, width, detail)
    for line in found:
        line.rstrip()
    return found


def _fewest_lines(snapshot: BoardSnapshot, detail: Detail) -> int:
    """Counting is far cheaper than drawing, and rules out most tiers."""
    count = min(len(snapshot.agents), detail.agents) + min(len(snapshot.outcomes), detail.outcomes)
    for view, waterfalls in snapshot.panels:
        count += min(len(view.queue), detail.queue)
        count += sum(2 + min(len(each.bars), detail.tasks) for each in waterfalls[: detail.runs])
    return count


def _panel(panel: TargetPanel, width: int, detail: Detail) -> Iterator[Text]:
    view, target = panel.view, panel.view.target
    title = Text.assemble((one_line(target.name), "bold"), (f" {(target.tip or '')[:10]}", "dim"))
    if target.paused:
        title.append(" paused", "bold yellow")
    yield from _heading(title, wording.queue_size(view), width, detail)
    for remark in wording.remarks(view):
        yield from wrapped(remark, width, GAP, "dim")
    if not view.live:
        yield from wrapped(NO_WORK, width, GAP, "dim")
    yield from _queue(view.live, width, detail)
    for waterfall in panel.waterfalls[: detail.runs]:
        yield from [*detail.gap, *_run(waterfall, width, detail)]
    yield from _more(len(panel.waterfalls) - detail.runs, "running")


def _queue(views: Sequence[SubmissionView], width: int, detail: Detail) -> Iterator[Text]:
    shown = _first(views, detail.queue)
    labels = widest((wording.label(each.submission) for each in shown), width // 3)
    agents = widest((one_line(each.submission.agent) for each in shown), 12) if width >= 100 else 0
    last_reason = None
    for view in shown:
        submission = view.submission
        place = "" if submission.is_check else str(view.ahead + 1)
        row = Text.assemble((place.rjust(3), "dim"), " ", mark(submission.shown_state), " ")
        row += fit(Text(wording.label(submission), "bold"), labels) + GAP
        if agents:
            row += fit(Text(one_line(submission.agent), "dim"), agents) + GAP
        row.append(wording.state_phrase(view), style_of(submission.shown_state))
        left = Text(wording.time_left(view.estimate) or "")
        left.stylize("yellow" if view.estimate.overdue else "")
        yield spread(row, left, width)
        # A whole queue may wait for one reason; once is enough.
        if submission.why and submission.why != last_reason:
            yield fit(Text(f"      {one_line(submission.why)}", "dim"), width)
        last_reason = submission.why
    yield from _more(len(views) - len(shown), "in the queue")


def _run(waterfall: Waterfall, width: int, detail: Detail) -> Iterator[Text]:
    assert waterfall.live
    estimate = waterfall.live.estimate
    title = Text.assemble(GAP, ("▸ ", "cyan"), (waterfall.title, "bold"))
    left = Text(wording.time_left(estimate) or "", "yellow" if estimate.overdue else "")
    yield spread(title, left, width)
    yield from wrapped(wording.progress_line(waterfall.live), width, GAP * 2, "dim")
    yield from task_rows(waterfall, detail.tasks, width, GAP * 2)


def _outcomes(snapshot: BoardSnapshot, width: int, detail: Detail) -> Iterator[Text]:
    yield from _heading(Text("outcomes", "bold"), "", width, detail)
    shown = snapshot.outcomes[: detail.outcomes]
    labels = widest(map(wording.label, shown), width // 3)
    for submission in shown:
        label = fit(Text(wording.label(submission)), labels)
        row = Text.assemble(GAP * 2, mark(submission.shown_state), " ", label, GAP)
        style = "dim" if submission.shown_state == "landed" else style_of(submission.shown_state)
        row.append(wording.outcome_phrase(submission), style)
        yield spread(row, Text(wording.ago(submission.ended or 0, snapshot.now), "dim"), width)


def _agents(agents: Sequence[Agent], width: int, detail: Detail) -> Iterator[Text]:
    yield from _heading(Text("agents", "bold"), "", width, detail)
    shown = _first(agents, detail.agents)
    names = widest((agent.worktree_name for agent in shown), width // 5)
    clients = widest((agent.client for agent in shown), 8)
    states = widest((agent.state_label for agent in shown), 20)
    for agent in shown:
        name = fit(Text(agent.worktree_name), names)
        row = Text.assemble(GAP * 2, mark(agent.state), " ", name, GAP)
        row += fit(Text(agent.client, "dim"), clients) + GAP
        row += fit(Text(agent.state_label, style_of(agent.state)), states) + GAP
        row.append(agent.work, "dim")
        yield spread(row, Text(agent.clock(in_full=width == WIDEST)), width)
    yield from _more(len(agents) - len(shown), "agents")


def _first(rows: Sequence[_Row], most: int) -> Sequence[_Row]:
    """A line that says `+1 more` might as well be that one."""
    return rows if len(rows) <= most + 1 else rows[:most]


def _more(count: int, what: str) -> list[Text]:
    return [Text(f"      +{count} more {what}", "dim")] if count > 0 else []


def _heading(title: Text, note: str, width: int, detail: Detail) -> list[Text]:
    note = note and f" {note}"
    rule = "─" * (width - title.cell_len - len(note) - 1)
    return [*detail.gap, fit(Text.assemble(title, " ", (rule + note, "dim")), width)]
