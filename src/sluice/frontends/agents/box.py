"""Gathers what the status box shows. Each part is best effort, and nothing is written."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.frontends.agents import live_sessions, outcomes, queue_state, turns, waits
from sluice.frontends.agents.ledger import UNREADABLE, Ledger, reading
from sluice.frontends.agents.queue_state import QueueState
from sluice.git import refs
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.model.records import Submission
    from sluice.views.reader import SubmissionView


class Clocks(NamedTuple):
    """The parts of the box that come from the ledger."""

    session: float | None = None
    turn: turns.Turn | None = None
    peers: tuple[live_sessions.Activity, ...] = ()


class Box(NamedTuple):
    session: str | None
    now: float
    clocks: Clocks
    queue: QueueState

    def check(self) -> "SubmissionView | None":
        """The session's newest `sluice check`."""
        checks = [submission for submission in self.queue.submissions if submission.is_check]
        return self._view(checks[0]) if checks else None

    def submissions(self) -> "list[SubmissionView]":
        """The newest, any that are live, and any that ended in this turn; newest first."""
        own = outcomes.latest_attempts([s for s in self.queue.submissions if not s.is_check])
        since = self.clocks.turn.started if self.clocks.turn else self.now
        return [self._view(s) for s in own if s is own[0] or (s.ended or since) >= since]

    def _view(self, submission: "Submission") -> "SubmissionView":
        from sluice.views.reader import SubmissionView

        live = (each for each in self.queue.live if each.submission.number == submission.number)
        return next(live, SubmissionView(submission))


def read(repo: Repository, session: str | None, now: float) -> Box:
    found, queue, pending = Clocks(), QueueState(), waits.read_pending(repo, now)
    with suppress(*UNREADABLE), reading(repo) as ledger:
        found = clocks(ledger, session, pending, now)
    if session:
        with suppress(Exception):  # each engine has its own errors; `sluice status` reports them
            queue = queue_state.read(repo, session, progress=True)
    return Box(session, now, found, queue)


def clocks(ledger: Ledger, session: str | None, pending: list[waits.Wait], now: float) -> Clocks:
    others = (row for row in ledger.live_sessions(now) if row.id != session)
    peers = tuple(live_sessions.activity(row, pending, now) for row in others)
    if session is None:
        return Clocks(peers=peers)
    row, generation = ledger.session(session), ledger.generation(session)
    until = row.last_heard if row and row.state == "ended" else now
    turn = turns.current(ledger.newest_first(session), now, live_sessions.spans(pending, session))
    return Clocks(max(0, until - generation.at) if generation else None, turn, peers)


def has_moved(repo: Repository, check: "Submission") -> bool:
    try:
        return refs.resolve(repo, f"refs/heads/{check.branch}") not in (check.commit, None)
    except UNREADABLE:
        return False


def document(repo: Repository, box: Box) -> dict[str, object]:
    turn, elapsed, peers = box.clocks.turn, box.clocks.session, box.clocks.peers
    qa, listed = None, []
    if box.queue.submissions:
        from sluice.views import documents

        listed = [documents.submission(view) for view in box.submissions()]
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
        "peers": {doing: peers.count(doing) for doing in live_sessions.ACTIVITIES},
    }
