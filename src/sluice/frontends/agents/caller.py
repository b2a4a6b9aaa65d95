"""Who is running this command: an agent in one of its sessions, or an operator."""

import os
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple

from sluice.frontends.agents import ledger, roster, waits
from sluice.git.repository import Repository

_SESSION_VARIABLES = {"claude": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_SESSION_ID"}


class Caller(NamedTuple):
    session: str | None
    client: str | None
    """None for an operator."""


def identify(repo: Repository) -> Caller:
    named = [
        Caller(session, client)
        for client, variable in _SESSION_VARIABLES.items()
        if (session := os.environ.get(variable)) and session.isprintable()
    ]
    in_gemini = bool(os.environ.get("GEMINI_CLI"))
    if len(named) > 1 or in_gemini:
        # Gemini CLI names no session, and a client that another started inherits its variables.
        # The one that is running this command is the one that was heard from last.
        try:
            with ledger.reading(repo) as book:
                owners = roster.live(book, time.time())
        except ledger.UNREADABLE:
            owners = []
        for owner in sorted(owners, key=lambda owner: owner.state != "working"):
            heard = Caller(owner.id, owner.client)
            here = in_gemini and owner.client == "gemini" and owner.worktree == repo.worktree
            if here or heard in named:
                return heard
    return named[0] if named else Caller(None, "gemini" if in_gemini else None)


def session_meant(repo: Repository, now: float) -> str | None:
    """For a view: the caller's session, else the newest live one in this worktree."""
    if session := identify(repo).session:
        return session
    with suppress(*ledger.UNREADABLE), ledger.reading(repo) as book:
        return next((o.id for o in roster.live(book, now) if o.worktree == repo.worktree), None)
    return None


def waiting(repo: Repository, session: str | None) -> AbstractContextManager[None]:
    """Counts the time inside as the session's time waiting on the queue."""
    return waits.recording(repo, session) if session else nullcontext()
