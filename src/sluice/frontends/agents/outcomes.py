"""Gets each outcome to the agent that submitted it, once."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from sluice.frontends.agents import faults, turns
from sluice.frontends.agents.clients.payload import MARKER
from sluice.frontends.agents.clients.registry import load_client
from sluice.frontends.agents.ledger import UNREADABLE, Event, Ledger, ledger_path, writing
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.model.records import Submission

MAX_NOTIFICATIONS = 8
"""In one turn, so that an agent that keeps failing returns to its operator."""
_RECENT_EVENTS = 100
_MAX_REPORTS = 3
_MAX_LINES, _MAX_COLUMNS = 20, 160


def mark_seen(repo: Repository, submission: "Submission", session: str | None) -> None:
    """Note that this command has shown `session` how `submission` ended."""
    if not session or session != submission.session or submission.ended is None:
        return
    with suppress(*UNREADABLE), writing(repo) as ledger:
        row = ledger.session(session)
        if (
            row is None
            or not needs_work(submission)
            or load_client(row.client).shows_output(row.state == "working")
        ):
            record_seen(ledger, session, [submission], "command", time.time())


def announce(repo: Repository, submission: "Submission") -> None:
    """Wake the submission's agent, if it is idle and has something to fix. It is safe to repeat.

    The ledger knows only this clone's sessions, so another host's submission wakes nobody.
    """
    session, now = submission.session, time.time()
    if not session or not os.path.exists(ledger_path(repo)):
        return
    with writing(repo, timeout=0.5) as ledger:
        if (row := ledger.session(session)) is None:
            return
        ledger.append_once(session, Event("outcome.ready", now, key=key_of(submission)))
        due = may_wake(ledger, session, now) and unseen(ledger, session, [submission])
    if due and needs_work(submission):
        try:
            load_client(row.client).wake(repo, session, key_of(submission))
        except OSError as error:
            faults.record(repo, row.client, error, "wake")


def has_unseen(ledger: Ledger, session: str) -> bool:
    """Whether the driver has recently announced an outcome that the agent has not seen."""
    recent = [*islice(ledger.newest_first(session), _RECENT_EVENTS)]
    ready = {event.key for event in recent if event.kind == "outcome.ready"}
    return any(not ledger.find(session, "outcome.seen", key) for key in ready)


def may_wake(ledger: Ledger, session: str, now: float) -> bool:
    """Only an idle session that was not interrupted. A working one will reach its Stop hook."""
    row, turn = ledger.session(session), turns.current(ledger.newest_first(session), now)
    if row is None or row.state != "idle":
        return False
    return turn is None or (not turn.interrupted and turn.notifications < MAX_NOTIFICATIONS)


def needs_work(submission: "Submission") -> bool:
    return submission.state in ("failed", "conflict", "error")


def latest_attempts(newest_first: Sequence["Submission"]) -> list["Submission"]:
    """The newest for each branch and target. A newer check does not hide a real submission."""
    newest: dict[tuple[str, str], Submission] = {}
    kept = []
    for submission in newest_first:
        later = newest.setdefault((submission.branch, submission.target), submission)
        if later is not submission and later.is_check and not submission.is_check:
            later = newest[submission.branch, submission.target] = submission
        if later is submission:
            kept.append(submission)
    return kept


def unseen(ledger: Ledger, session: str, own: Sequence["Submission"]) -> list["Submission"]:
    """Takes newest first, gives oldest first. Skips any from before the ledger knew the session."""
    row = ledger.session(session)
    return [
        submission
        for submission in reversed(latest_attempts(own))
        if row
        and (submission.ended or 0) >= row.first_heard
        and not ledger.find(session, "outcome.seen", key_of(submission))
    ]


def record_seen(
    ledger: Ledger, session: str, ended: Sequence["Submission"], how: str, now: float
) -> None:
    for submission in ended:
        ledger.append_once(session, Event("outcome.seen", now, how, key_of(submission)))


def message_for(ended: Sequence["Submission"]) -> str:
    """The message for the agent. It is short, because lines cost tokens and clients cut them."""
    from sluice.model.text import plain
    from sluice.views import wording
    from sluice.views.reader import SubmissionView

    in_full = [submission for submission in ended if needs_work(submission)][-_MAX_REPORTS:]
    lines = []
    for submission in ended:
        headline, *details = wording.report(SubmissionView(submission))
        lines.append(f"{MARKER} {headline}")
        if submission in in_full:
            lines += [_shortened(plain(line)) for line in details[-_MAX_LINES:]]
    return "\n".join(lines)


def _shortened(line: str) -> str:
    """Only a check's output is cut, never a command to run."""
    long = line.startswith("  |") and len(line) > _MAX_COLUMNS
    return line[: _MAX_COLUMNS - 1] + "…" if long else line


def key_of(submission: "Submission") -> str:
    # Numbers start again in a new store, which the ledger may outlive.
    return f"#{submission.number}@{submission.submitted:.3f}"
