"""Decides which events a signal adds to a session. Pure.

Clients leave events out, repeat them, and never say that a hook is about to block a stop. So much
is inferred here from earlier events.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sluice.frontends.agents.clients.payload import Signal
from sluice.frontends.agents.ledger import Event
from sluice.frontends.agents.turns import this_generation

_DUPLICATE_SECS = 0.5  # nobody interrupts a turn and repeats the prompt this fast


class RecentEvents(NamedTuple):
    """The end of a session's current generation."""

    start: Event | None = None
    """The newest `turn.started`."""
    completion: Event | None = None
    """What closed it."""
    queued: bool = False
    """A prompt was typed into it."""
    previous: Event | None = None
    """The completion just before it."""

    @property
    def running(self) -> bool:
        return self.start is not None and self.completion is None


def recent(newest_first: Iterable[Event]) -> RecentEvents:
    found = RecentEvents()
    for event in this_generation(newest_first):
        if found.start and event.cause == "stop_remediation":
            continue  # a client may merge the reasons of two blocking hooks into one prompt
        if found.start and event.kind in ("turn.started", "turn.completed"):
            return found._replace(previous=event if event.kind == "turn.completed" else None)
        if event.kind == "turn.started":
            found = found._replace(start=event)
        elif event.kind == "turn.completed":
            found = found._replace(completion=event)
        elif event.kind == "prompt.queued" and not found.start:
            found = found._replace(queued=True)
        if found.start and found.start.cause != "prompt":
            break
    return found


def events_for(
    signal: Signal, past: RecentEvents, now: float, own_work: bool = True
) -> list[Event]:
    """For a wake-up, `own_work` says whether the newest turn started the work that caused it."""
    match signal.kind:
        case "start" | "resume" | "clear":
            return [Event("session.started", now, signal.kind)]
        case "end":
            return [Event("session.ended", now)]
        case "prompt":
            return _prompt(signal, past, now)
        case "stop_blocked" if not past.running:
            return [Event("turn.started", now, "stop_remediation", signal.key)]
        case "woken" | "task_ended" if not (past.running and _same_turn(signal, past)):
            return [Event("turn.started", now, "wake" if own_work else "notice", signal.key)]
        case "command":
            return _command(signal, past, now)
        case "stop":
            return _stop(signal, past, now)
        case "interrupt" if past.running:
            return [Event("turn.completed", now, "interrupt", signal.key)]
    return []


def _prompt(signal: Signal, past: RecentEvents, now: float) -> list[Event]:
    if past.start and _same_turn(signal, past):
        if past.running and abs(now - past.start.at) < _DUPLICATE_SECS:
            return []
        if signal.key_is_unique:
            return [Event("prompt.queued", now)]
    return [Event("turn.started", now, "prompt", signal.key)]


def _command(signal: Signal, past: RecentEvents, now: float) -> list[Event]:
    """A command outside any turn shows that one began unannounced."""
    if signal.key is None or not past.start or not past.completion:
        return []
    if not _same_turn(signal, past):
        began = past.completion.at if past.queued else now
        return [Event("turn.started", began, "prompt", signal.key)]
    if past.completion.cause == "interrupt":
        return []
    return [Event("turn.started", past.completion.at, "stop_remediation", signal.key)]


def _stop(signal: Signal, past: RecentEvents, now: float) -> list[Event]:
    completed = Event("turn.completed", now, "stop", signal.key)
    if past.start is None:
        return []
    if not signal.key_is_unique:
        return [] if past.completion else [*_was_retry(signal, past), completed]
    same_key = signal.key == past.start.key
    if past.completion is None:
        # Just after a blocked stop, a stop that is not a retry is a duplicate of it.
        was_blocked = past.start.cause == "stop_remediation" and past.start.key is not None
        copy = was_blocked and same_key and not signal.maybe_retry
        return [] if copy and abs(now - past.start.at) < _DUPLICATE_SECS else [completed]
    if same_key and signal.maybe_retry:
        cause = "stop_remediation"  # another tool's hook blocked the previous stop
    elif past.queued and not same_key:
        cause = "prompt"  # the prompt that was typed into the last turn ran after it
    else:
        return []
    return [Event("turn.started", past.completion.at, cause, signal.key), completed]


def _was_retry(signal: Signal, past: RecentEvents) -> list[Event]:
    """Gemini CLI reports a blocked stop as a prompt, but the next stop names the real prompt."""
    retried = past.previous and past.previous.key == signal.key and not _same_turn(signal, past)
    return [Event("turn.was_retry", past.start.at)] if retried and past.start else []


def _same_turn(signal: Signal, past: RecentEvents) -> bool:
    return past.start is not None and signal.key is not None and signal.key == past.start.key
