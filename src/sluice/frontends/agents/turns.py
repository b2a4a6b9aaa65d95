"""Groups a session's events into the turns that its operator would recognise."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from sluice.frontends.agents.ledger import CONTINUATIONS, Event

Span = tuple[float, float]


class Turn(NamedTuple):
    started: float
    elapsed: float
    complete: bool
    """A `turn.completed` closed it."""
    interrupted: bool
    """It was interrupted, or something else began before it completed."""
    waited: float
    bounces: int
    """Stops that a hook blocked."""
    wakes: int
    notifications: int
    """The failures for which sluice blocked a stop or woke the agent."""


def current(newest_first: Iterable[Event], now: float, waits: Iterable[Span] = ()) -> Turn | None:
    """The newest turn of the current generation."""
    return next(walk(this_generation(newest_first), now, waits), None)


def walk(newest_first: Iterable[Event], now: float, waits: Iterable[Span] = ()) -> Iterator[Turn]:
    """Every turn, newest first. `waits` are those that the ledger does not have yet."""
    spans = list(waits)
    starts: list[Event] = []
    closer: Event | None = None
    was_retry, notifications = False, 0
    for event in newest_first:
        if event.since is not None:
            spans.append((event.since, event.at))
        elif event.kind == "outcome.seen":
            notifications += event.cause in ("bounce", "wake")
        elif event.kind == "turn.was_retry":
            was_retry = True
        elif event.kind == "turn.started":
            starts.append(event._replace(cause="stop_remediation") if was_retry else event)
            was_retry = False
        elif not starts and event.kind in ("turn.completed", "session.ended"):
            closer = event  # the walk is backwards, so the earlier of two wins
        if event.kind == "session.started" or (starts and starts[-1].cause not in CONTINUATIONS):
            if starts:
                yield _turn(starts, closer, now, spans, notifications)
            starts, closer, notifications = [], event, 0
            spans = [span for span in spans if span[0] < event.at]
    if starts:
        yield _turn(starts, closer, now, spans, notifications)


def this_generation(newest_first: Iterable[Event]) -> Iterator[Event]:
    return takewhile(lambda event: event.kind != "session.started", newest_first)


def _turn(
    starts: list[Event], closer: Event | None, now: float, waits: list[Span], notifications: int
) -> Turn:
    started = starts[-1].at
    ended = max(started, closer.at if closer else now)  # a clock may step back
    causes = [start.cause for start in starts]
    return Turn(
        started=started,
        elapsed=ended - started,
        complete=closer is not None and closer.kind == "turn.completed",
        interrupted=closer is not None and closer.cause != "stop",
        waited=_covered(waits, started, ended),
        bounces=causes.count("stop_remediation"),
        wakes=causes.count("wake"),
        notifications=notifications,
    )


def _covered(spans: list[Span], start: float, end: float) -> float:
    """How much of the time from `start` to `end` lies in at least one span."""
    total = 0.0
    for since, until in sorted(spans):
        since, until = max(since, start), min(until, end)
        if until > since:
            total += until - since
            start = until
    return total
