"""Gets each outcome to the agent that submitted it, once."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from sluice.frontends.agents import faults, ledger, turns
from sluice.frontends.agents.clients.registry import load_client
from sluice.frontends.agents.events import Event
from sluice.frontends.agents.ledger import Ledger
from sluice.frontends.agents.signals import MARKER
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.model.records import Submission

MOST_NUDGES = 8
"""In one turn. An agent that only ever fails again must come back to its operator."""
_LATELY = 100  # events
_MOST_REPORTS = 3
_MOST_LINES, _MOST_COLUMNS = 20, 160


def mark_seen(repo: Repository, submission: "Submission", session: str | None) -> None:
    """Note that this command has shown `session` how `submission` ended."""
    if not session or session != submission.session or submission.ended is None:
        return
    with suppress(*ledger.UNREADABLE), ledger.writing(repo) as book:
        owner = book.owner(session)
        if (
            owner is None
            or not needs_work(submission)
            or load_client(owner.client).shows_output(owner.state == "working")
        ):
            claim(book, session, [submission], "command", time.time())


def announce(repo: Repository, submission: "Submission") -> None:
    """Wake the submission's agent, if it is idle and has something to mend. It is safe to repeat.

    The ledger knows only this clone's sessions, so another host's submission wakes nobody.
    """
    session, now = submission.session, time.time()
    if not session or ledger.identity(repo) is None:
        return
    with ledger.writing(repo, timeout=0.5) as book:
        if (owner := book.owner(session)) is None:
            return
        book.append_once(session, Event("outcome.ready", now, key=name(submission)))
        due = may_wake(book, session, now) and unseen(book, session, [submission])
    if due and needs_work(submission):
        _wake(repo, owner.client, session, submission)


def _wake(repo: Repository, client: str, session: str, submission: "Submission") -> None:
    try:
        load_client(client).wake(repo, session, name(submission))
    except OSError as error:
        faults.leave(repo, client, error, "wake")


def has_word(book: Ledger, session: str) -> bool:
    """Whether the newest outcomes that the driver announced include one that is yet to be told."""
    lately = [*islice(book.newest_first(session), _LATELY)]
    ready = {event.key for event in lately if event.kind == "outcome.ready"}
    return any(not book.find(session, "outcome.seen", key) for key in ready)


def may_wake(book: Ledger, session: str, now: float) -> bool:
    """Not one that its operator has broken off, nor one that will meet its Stop hook anyway."""
    owner, turn = book.owner(session), turns.current(book.newest_first(session), now)
    if owner is None or owner.state != "idle":
        return False
    return turn is None or (not turn.interrupted and turn.nudges < MOST_NUDGES)


def needs_work(submission: "Submission") -> bool:
    return submission.state in ("failed", "conflict", "error")


def standing(newest_first: Sequence["Submission"]) -> list["Submission"]:
    """Without those that a later try of the same branch has made old news."""
    newest: dict[tuple[str, str], Submission] = {}
    kept = []
    for submission in newest_first:
        later = newest.setdefault((submission.branch, submission.target), submission)
        if later is not submission and later.is_check and not submission.is_check:
            later = newest[submission.branch, submission.target] = submission
        if later is submission:
            kept.append(submission)
    return kept


def unseen(book: Ledger, session: str, newest_first: Sequence["Submission"]) -> list["Submission"]:
    """Oldest first. Of what ended before the ledger knew the session, nobody can say."""
    owner = book.owner(session)
    return [
        submission
        for submission in reversed(standing(newest_first))
        if owner
        and (submission.ended or 0) >= owner.first_heard
        and not book.find(session, "outcome.seen", name(submission))
    ]


def claim(book: Ledger, session: str, told: Sequence["Submission"], how: str, now: float) -> None:
    for submission in told:
        book.append_once(session, Event("outcome.seen", now, how, name(submission)))


def telling(told: Sequence["Submission"]) -> str:
    """The words for the agent. It pays for each line, and clients cut long ones short."""
    from sluice.model.text import plain
    from sluice.views import wording
    from sluice.views.reader import SubmissionView

    in_full = [submission for submission in told if needs_work(submission)][-_MOST_REPORTS:]
    lines = []
    for submission in told:
        headline, *details = wording.report(SubmissionView(submission))
        lines.append(f"{MARKER} {headline}")
        if submission in in_full:
            lines += [_shortened(plain(line)) for line in details[-_MOST_LINES:]]
    return "\n".join(lines)


def _shortened(line: str) -> str:
    """Only a check's output is cut, never a command to run."""
    long = line.startswith("  |") and len(line) > _MOST_COLUMNS
    return line[: _MOST_COLUMNS - 1] + "…" if long else line


def name(submission: "Submission") -> str:
    # Numbers start again in a new store, which the ledger may outlive.
    return f"#{submission.number}@{submission.submitted:.3f}"
