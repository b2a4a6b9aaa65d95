"""What the ledger holds. It never holds the text of a prompt or of a reply."""

from typing import Literal, NamedTuple, get_args

Kind = Literal[
    "session.started",
    "session.ended",
    "turn.started",
    "turn.completed",
    "turn.was_retry",
    "prompt.queued",
    "task.noted",
    "wait.ended",
    "outcome.ready",
    "outcome.announced",
    "outcome.seen",
]

FOLDED = ("stop_remediation", "wake")
"""A start with one of these causes carries on the turn before it."""

CAUSES: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(get_args(Kind), (None,)),
    "session.started": ("start", "resume", "clear"),
    "turn.started": ("prompt", "notice", *FOLDED),
    "turn.completed": ("stop", "interrupt"),
    "outcome.seen": ("command", "prompt", "bounce", "wake"),
}


class Event(NamedTuple):
    kind: Kind
    at: float
    cause: str | None = None
    key: str | None = None
    """The client's id for a turn or a background task, or the name of an outcome."""
    since: float | None = None
    """When a wait began."""


class SessionRow(NamedTuple):
    """A session, and where it stands. The ledger keeps this beside the events, as their index."""

    id: str
    client: str
    worktree: str | None
    first_heard: float
    last_heard: float
    state: Literal["working", "idle", "ended"]


def is_instant(value: object) -> bool:
    return isinstance(value, float) and 0 < value < 1e11


def is_valid(event: Event) -> bool:
    return (
        event.cause in CAUSES.get(event.kind, ())
        and is_instant(event.at)
        and isinstance(event.key, str | None)
        and (is_instant(event.since) if event.kind == "wait.ended" else event.since is None)
    )


def is_valid_owner(owner: SessionRow) -> bool:
    return (
        isinstance(owner.id, str)
        and isinstance(owner.client, str)
        and isinstance(owner.worktree, str | None)
        and is_instant(owner.first_heard)
        and is_instant(owner.last_heard)
        and owner.state in ("working", "idle", "ended")
    )
