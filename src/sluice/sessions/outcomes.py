"""Gets each outcome to the agent that submitted it, once."""

import time
from contextlib import suppress

from sluice.git.repository import Repository
from sluice.sessions import ledger
from sluice.store.records import Submission


def mark_seen(repo: Repository, submission: Submission, session: str | None) -> None:
    """Note that `session` has been shown how `submission` ended."""
    if session and session == submission.session and submission.ended is not None:
        with suppress(*ledger.UNREADABLE), ledger.writing(repo) as book:
            book.append_once(session, "outcome.seen", _name(submission), time.time())


def announce(repo: Repository, submission: Submission) -> None:
    """Wake the submission's agent, if it is idle and has something to mend."""


def _name(submission: Submission) -> str:
    # Numbers start again in a new store, which the ledger may outlive.
    return f"#{submission.number}@{submission.submitted:.3f}"
