"""The front page: alerts, each target's queue and runs, the agents, the outcomes."""

from collections.abc import Iterator, Sequence

from sluice.frontends.board.agents import Agent
from sluice.frontends.board.snapshot import (
    NO_AGENT,
    NO_TARGET,
    NO_WORK,
    Alert,
    BoardSnapshot,
    TargetPanel,
)
from sluice.frontends.board.source import Source
from sluice.frontends.board.web.markup import Html, tag
from sluice.frontends.board.web.pages import charts, parts
from sluice.frontends.board.web.pages.parts import icon
from sluice.frontends.board.web.pages.shell import Page, Query
from sluice.model.text import one_line
from sluice.views import wording
from sluice.views.estimates import Estimate
from sluice.views.reader import SubmissionView
from sluice.views.waterfall import Waterfall

_QUEUE, _TASKS, _OUTCOMES = 12, 8, 12


def page(source: Source, query: Query) -> Page:
    snapshot = source.snapshot
    if snapshot.store_error and not snapshot.panels:
        return Page.of("Queue")
    panels = [_panel(panel, "all" in query) for panel in snapshot.panels] or parts.empty(NO_TARGET)
    hosts = tag("p.remark", wording.hosts_line(list(snapshot.hosts))) if snapshot.hosts else None
    side = tag("div.stack", _agents(snapshot.agents), _outcomes(snapshot), hosts)
    return Page.of(
        "Queue",
        tag("h1.unseen", "Queue"),
        _alerts(snapshot._replace(store_error=None).alerts()),  # every page has a banner for that
        tag("div.columns", tag("div.stack", panels), side, id="columns"),
    )


def run_card(waterfall: Waterfall, most: int) -> Html:
    assert waterfall.live
    run, live = waterfall.run, waterfall.live
    title = tag("a.name", waterfall.title, href=parts.run_address(run))
    heading = tag("h3", title, parts.commit(run.commit), _time_left(live.estimate))
    return tag(
        "article.card.run",
        tag("header", heading, tag("p.progress", wording.progress_line(live))),
        charts.tasks(waterfall, waterfall.most_important(most)),
        id=f"live-{run.id}",
    )


def _alerts(alerts: list[Alert]) -> Html | None:
    def row(alert: Alert) -> Html:
        href = alert.number and parts.submission_address(alert.number)
        text = tag("a", alert.text, href=href) if href else tag("span", parts.prose(alert.text))
        return tag("li", icon("stuck"), text)

    rows = tag("ul", map(row, alerts))
    return tag("section.alerts", tag("h2", "Needs you"), rows, id="alerts") if alerts else None


def _panel(panel: TargetPanel, in_full: bool) -> Html:
    target_view, target = panel.view, panel.view.target
    paused = tag("span.pill.overdue", icon("idle"), "paused") if target.paused else None
    views = target_view.live
    shown = views if in_full else views[:_QUEUE]
    hidden = len(views) - len(shown)
    more = tag("a.rest", f"+{hidden} more", href="./?all") if hidden else None
    return parts.section(
        [one_line(target.name), parts.commit(target.tip), paused],
        (tag("p.remark", remark) for remark in wording.remarks(target_view)),
        tag("div.card.queue", tag("ol", _queue(shown)), more) if shown else parts.empty(NO_WORK),
        (run_card(waterfall, _TASKS) for waterfall in panel.waterfalls),
        aside=tag("span", wording.queue_size(target_view)) if target_view.queue else None,
        id=f"target-{one_line(target.name)}",
    )


def _queue(views: Sequence[SubmissionView]) -> Iterator[Html]:
    last_reason = None
    for view in views:
        submission = view.submission
        # A whole queue may wait for one reason; once is enough.
        why = tag("p.why", one_line(submission.why)) if submission.why else None
        yield tag(
            "li",
            tag("span.place", None if submission.is_check else str(view.ahead + 1)),
            icon(submission.shown_state),
            tag("span.who", parts.link_to(submission), tag("small", one_line(submission.agent))),
            tag(f"span.state.{submission.shown_state}", wording.state_phrase(view)),
            _time_left(view.estimate),
            why if why != last_reason else None,
            id=f"submission-{submission.number}",
        )
        last_reason = why


def _time_left(estimate: Estimate) -> Html:
    selector = "span.left.overdue" if estimate.overdue else "span.left"
    return tag(selector, wording.time_left(estimate))


def _agents(agents: Sequence[Agent]) -> Html:
    def row(agent: Agent) -> Html:
        href = agent.newest and parts.submission_address(agent.newest.submission.number)
        return tag(
            "li",
            icon(agent.state),
            tag("span.who", tag("span.name", agent.worktree_name), tag("small", agent.client)),
            tag(f"span.state.{agent.state}", agent.state_label),
            tag(
                "p",
                tag("span", agent.clock(), title=agent.clock(in_full=True)),
                href and tag("a", agent.work, href=href),
            ),
            id=f"agent-{one_line(agent.session.id)}",
        )

    rows = tag("ul.card.list", map(row, agents)) if agents else parts.empty(NO_AGENT)
    return parts.section("Agents", rows, id="agents")


def _outcomes(snapshot: BoardSnapshot) -> Html:
    ended = snapshot.outcomes
    rows = (
        tag(
            "li",
            icon(submission.shown_state),
            tag("span.who", parts.link_to(submission)),
            tag("span.age", wording.ago(submission.ended or 0, snapshot.now)),
            tag(f"p.is-{submission.shown_state}", wording.outcome_phrase(submission)),
            id=f"outcome-{submission.number}",
        )
        for submission in ended[:_OUTCOMES]
    )
    listed = tag("ul.card.list", rows) if ended else parts.empty("Nothing has ended yet.")
    return parts.section("Outcomes", listed, id="outcomes")
