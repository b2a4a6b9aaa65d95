"""Every change of a submission's state. Each field of a transition is a column that it sets."""

from typing import Literal, NamedTuple

from sluice.model.records import ConflictReport, Failure, State, Submission
from sluice.store import outbox, submissions
from sluice.store.database import Database


class ToQueued(NamedTuple):
    """It stays in the queue."""

    state: Literal["waiting", "queued", "testing"]
    why: str | None = None
    length: float | None = None


class ToLanding(NamedTuple):
    """It has passed, and waits for the target to be moved."""

    run: int | None


class ToLanded(NamedTuple):
    landed_as: str
    landed_on: str | None = None
    """None if the target had its work already."""
    why: str | None = None


class ToPassed(NamedTuple):
    """Only for a check."""

    run: int | None = None
    why: str | None = None


class ToFailed(NamedTuple):
    failure: Failure
    run: int | None = None
    why: str | None = None


class ToConflict(NamedTuple):
    conflict: ConflictReport


class ToError(NamedTuple):
    why: str
    run: int | None = None


class ToWithdrawn(NamedTuple):
    pass


class ToReplaced(NamedTuple):
    why: str


Outcome = ToLanded | ToPassed | ToFailed | ToConflict | ToError | ToWithdrawn | ToReplaced
Transition = ToQueued | ToLanding | Outcome

_STATES: dict[type[Transition], State] = {
    ToLanding: "landing",
    ToLanded: "landed",
    ToPassed: "passed",
    ToFailed: "failed",
    ToConflict: "conflict",
    ToError: "error",
    ToWithdrawn: "withdrawn",
    ToReplaced: "replaced",
}
_NEVER = {"submission": ("passed",), "check": ("landing", "landed")}


def adding_nothing(submission: Submission, tip: str) -> Outcome:
    """The outcome of one whose work the target has already."""
    if submission.is_check:
        return ToPassed(why="nothing was run: the target has all of this branch's work")
    return ToLanded(tip)


def state_of(move: Transition) -> State:
    return move.state if isinstance(move, ToQueued) else _STATES[type(move)]


def transition(db: Database, number: int, move: Transition) -> None:
    """Does nothing if it has ended already, so it ends once, whoever races to end it."""
    with db.writing():
        if (current := submissions.get(db, number)) is None or current.ended is not None:
            return
        if (state := state_of(move)) in _NEVER[current.kind]:
            raise ValueError(f"a {current.kind} cannot become {state}")
        changes = {"why": None, **move._asdict(), "state": state}
        if isinstance(move, Outcome):
            changes["ended"] = db.now()
            outbox.add(db, number)
        submissions.TABLE.update(db, "number = ?", number, **changes)
