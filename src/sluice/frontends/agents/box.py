"""Gathers what the status box shows. Each part is best effort, and nothing is written."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.frontends.agents import ledger, outcomes, queue_state, roster, turns, waits
from sluice.frontends.agents.ledger import Ledger
from sluice.frontends.agents.queue_state import QueueState
from sluice.frontends.agents.roster import Activity
from sluice.frontends.agents.turns import Turn
from sluice.git import refs
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.model.records import Submission
    from sluice.views.reader import SubmissionView


class Clocks(NamedTuple):
    """All that comes from the ledger."""

    session: float | None = None
    turn: Turn | None = None
    peers: tuple[Activity, ...] = ()


class Box(NamedTuple):
    session: str | None
    now: float
    clocks: Clocks
    look: QueueState

    def check(self) -> "SubmissionView | None":
        """The session's newest `sluice check`."""
        checks = [submission for submission in self.look.submissions if submission.is_check]
        return self._standing(checks[0]) if checks else None

    def submissions(self) -> "list[SubmissionView]":
        """The newest, any that are live, and any that ended in this turn; newest first."""
        own = outcomes.standing([s for s in self.look.submissions if not s.is_check])
        since = self.clocks.turn.started if self.clocks.turn else self.now
        return [self._standing(s) for s in own if s is own[0] or (s.ended or since) >= since]

    def _standing(self, submission: "Submission") -> "SubmissionView":
        from sluice.views.reader import SubmissionView

        live = (each for each in self.look.live if each.submission.number == submission.number)
        return next(live, SubmissionView(submission))


def read(repo: Repository, session: str | None, now: float) -> Box:
    found, look, going = Clocks(), QueueState(), waits.unentered(repo, now)
    with suppress(*ledger.UNREADABLE), ledger.reading(repo) as book:
        found = clocks(book, session, going, now)
    if session:
        with suppress(Exception):  # whichever engine's: `sluice status` explains a store's faults
            look = queue_state.look(repo, session, progress=True)
    return Box(session, now, found, look)


def clocks(book: Ledger, session: str | None, going: list[waits.Wait], now: float) -> Clocks:
    others = (owner for owner in roster.live(book, now) if owner.id != session)
    peers = tuple(roster.activity(owner, going, now) for owner in others)
    if session is None:
        return Clocks(peers=peers)
    owner, generation = book.owner(session), book.generation(session)
    until = owner.last_heard if owner and owner.state == "ended" else now
    turn = turns.current(book.newest_first(session), now, roster.spans(going, session))
    return Clocks(max(0, until - generation.at) if generation else None, turn, peers)


def has_moved(repo: Repository, check: "Submission") -> bool:
    try:
        return refs.resolve(repo, f"refs/heads/{check.branch}") not in (check.commit, None)
    except ledger.UNREADABLE:
        return False


def document(repo: Repository, box: Box) -> dict[str, object]:
    turn, elapsed, peers = box.clocks.turn, box.clocks.session, box.clocks.peers
    qa, listed = None, []
    if box.look.submissions:
        from sluice.views import documents

        listed = [documents.submission(standing) for standing in box.submissions()]
        if check := box.check():
            qa = documents.submission(check) | {"moved": has_moved(repo, check.submission)}
    return {
        "schema": "sluice/box@1",
        "session": box.session,
        "session_elapsed_secs": None if elapsed is None else int(elapsed),
        "turn_elapsed_secs": turn and int(turn.elapsed),
        "turn_complete": turn and turn.complete,
        "turn_waited_secs": turn and int(turn.waited),
        "qa": qa,
        "submissions": listed,
        "peers": {doing: peers.count(doing) for doing in roster.ACTIVITIES},
    }
