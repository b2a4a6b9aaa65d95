"""The sessions that are live in a repository, and what each is doing."""

from contextlib import suppress
from typing import Literal, NamedTuple

from sluice.frontends.agents import turns, waits
from sluice.frontends.agents.ledger import UNREADABLE, SessionRow, reading
from sluice.git.repository import Repository

Activity = Literal["working", "waiting", "idle"]
ACTIVITIES: tuple[Activity, ...] = ("working", "waiting", "idle")

_IDLE_AFTER = 3600  # a client that is killed, or interrupted with Esc, may never report it


class LiveSession(NamedTuple):
    id: str
    client: str
    worktree: str | None
    activity: Activity
    """`waiting` means waiting on the queue."""
    turn: turns.Turn | None


def read(repo: Repository, now: float) -> list[LiveSession]:
    """The most recently heard first. Empty if the ledger cannot be read."""
    pending, found = waits.read_pending(repo, now), []
    with suppress(*UNREADABLE), reading(repo) as ledger:
        for row in ledger.live_sessions(now):
            turn = turns.current(ledger.newest_first(row.id), now, spans(pending, row.id))
            doing = activity(row, pending, now)
            found.append(LiveSession(row.id, row.client, row.worktree, doing, turn))
        return found
    return []


def rows(repo: Repository, now: float) -> list[SessionRow]:
    """Like `read`, but without walking any session's events."""
    with suppress(*UNREADABLE), reading(repo) as ledger:
        return ledger.live_sessions(now)
    return []


def activity(row: SessionRow, pending: list[waits.Wait], now: float) -> Activity:
    if any(wait.is_active and wait.session == row.id for wait in pending):
        return "waiting"
    working = row.state == "working" and now - row.last_heard < _IDLE_AFTER
    return "working" if working else "idle"


def spans(pending: list[waits.Wait], session: str) -> list[turns.Span]:
    return [(wait.since, wait.until) for wait in pending if wait.session == session]
