"""The front page: what needs a hand, each target's queue and runs, the agents, the outcomes."""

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
from sluice.frontends.board.web.pages.icons import icon
from sluice.frontends.board.web.pages.shell import Page, Query
from sluice.model.text import one_line
from sluice.views import waterfall, wording
from sluice.views.estimates import Estimate
from sluice.views.reader import SubmissionView
from sluice.views.waterfall import Waterfall

_QUEUE, _TASKS, _OUTCOMES = 12, 8, 12


def page(source: Source, query: Query) -> Page:
    snapshot = source.snapshot
    if snapshot.trouble and not snapshot.lanes:
        return Page.of("Queue")
    lanes = [_lane(lane, "all" in query) for lane in snapshot.lanes] or parts.empty(NO_TARGET)
    hosts = tag("p.remark", wording.hosts_line(list(snapshot.hosts))) if snapshot.hosts else None
    side = tag("div.stack", _agents(snapshot.agents), _outcomes(snapshot), hosts)
    return Page.of(
        "Queue",
        tag("h1.unseen", "Queue"),
        _alerts(snapshot._replace(trouble=None).alerts()),  # every page has a banner for that
        tag("div.columns", tag("div.stack", lanes), side, id="columns"),
    )


def run_card(fall: Waterfall, most: int) -> Html:
    assert fall.combination
    title = tag("a.name", waterfall.title(fall), href=parts.run_address(fall.run))
    heading = tag("h3", title, parts.commit(fall.run.commit), _time_left(fall.combination.estimate))
    return tag(
        "article.card.run",
        tag("header", heading, tag("p.progress", wording.progress_line(fall.combination))),
        charts.tasks(fall, fall.notable(most)),
        id=f"going-{fall.run.id}",
    )


def _alerts(alerts: list[Alert]) -> Html | None:
    def row(alert: Alert) -> Html:
        href = alert.number and parts.submission_address(alert.number)
        said = tag("a", alert.text, href=href) if href else tag("span", parts.prose(alert.text))
        return tag("li", icon("stuck"), said)

    rows = tag("ul", map(row, alerts))
    return tag("section.alerts", tag("h2", "Needs you"), rows, id="alerts") if alerts else None


def _lane(lane: TargetPanel, in_full: bool) -> Html:
    branch, target = lane.branch, lane.branch.target
    paused = tag("span.pill.overdue", icon("idle"), "paused") if target.paused else None
    standings = branch.queue + branch.checks
    shown = standings if in_full else standings[:_QUEUE]
    hidden = len(standings) - len(shown)
    more = tag("a.rest", f"+{hidden} more", href="./?all") if hidden else None
    return parts.section(
        [one_line(target.name), parts.commit(target.tip), paused],
        (tag("p.remark", remark) for remark in wording.remarks(branch)),
        tag("div.card.queue", tag("ol", _queue(shown)), more) if shown else parts.empty(NO_WORK),
        (run_card(fall, _TASKS) for fall in lane.falls),
        aside=tag("span", wording.queue_size(branch)) if branch.queue else None,
        id=f"target-{one_line(target.name)}",
    )


def _queue(standings: Sequence[SubmissionView]) -> Iterator[Html]:
    said = None
    for standing in standings:
        submission = standing.submission
        # A whole queue may wait for one reason; once is enough.
        why = tag("p.why", one_line(submission.why)) if submission.why else None
        yield tag(
            "li",
            tag("span.place", None if submission.is_check else str(standing.ahead + 1)),
            icon(submission.shown_state),
            tag("span.who", parts.link_to(submission), tag("small", one_line(submission.agent))),
            tag(f"span.state.{submission.shown_state}", wording.state_phrase(standing)),
            _time_left(standing.estimate),
            why if why != said else None,
            id=f"submission-{submission.number}",
        )
        said = why


def _time_left(estimate: Estimate) -> Html:
    return tag(
        "span.left.overdue" if estimate.overdue else "span.left", wording.time_left(estimate)
    )


def _agents(agents: Sequence[Agent]) -> Html:
    def row(agent: Agent) -> Html:
        href = agent.newest and parts.submission_address(agent.newest.submission.number)
        return tag(
            "li",
            icon(agent.state),
            tag("span.who", tag("span.name", agent.place), tag("small", agent.client)),
            tag(f"span.state.{agent.state}", agent.doing),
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
