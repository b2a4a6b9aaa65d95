"""The sessions that are live in a repository, and what each is doing."""

from typing import Literal, NamedTuple

from sluice.frontends.agents import ledger, turns, waits
from sluice.frontends.agents.events import SessionRow
from sluice.frontends.agents.turns import Span, Turn
from sluice.frontends.agents.waits import Wait
from sluice.git.repository import Repository

Activity = Literal["working", "waiting", "idle"]
ACTIVITIES: tuple[Activity, ...] = ("working", "waiting", "idle")

# A client that is killed, or interrupted with Esc, may never say so. Silence has to stand for it.
_GONE_AFTER = 8 * 3600
_IDLE_AFTER = 3600


class Session(NamedTuple):
    id: str
    client: str
    worktree: str | None
    activity: Activity
    """`waiting` is on the queue."""
    turn: Turn | None


def sessions(repo: Repository, now: float) -> list[Session]:
    """The most recently heard first; none if the ledger cannot be read."""
    going = waits.unentered(repo, now)
    try:
        with ledger.reading(repo) as book:
            return [
                Session(
                    owner.id,
                    owner.client,
                    owner.worktree,
                    activity(owner, going, now),
                    turns.current(book.newest_first(owner.id), now, spans(going, owner.id)),
                )
                for owner in live(book, now)
            ]
    except ledger.UNREADABLE:
        return []


def live(book: ledger.Ledger, now: float) -> list[SessionRow]:
    return book.heard_since(now - _GONE_AFTER)


def activity(owner: SessionRow, going: list[Wait], now: float) -> Activity:
    if any(wait.going and wait.session == owner.id for wait in going):
        return "waiting"
    working = owner.state == "working" and now - owner.last_heard < _IDLE_AFTER
    return "working" if working else "idle"


def spans(going: list[Wait], session: str) -> list[Span]:
    return [(wait.since, wait.until) for wait in going if wait.session == session]
