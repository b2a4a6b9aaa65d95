"""Who is running this command: an agent in one of its sessions, or an operator."""

import os
import time
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from sluice.frontends.agents import live_sessions, waits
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
        live = live_sessions.rows(repo, time.time())
        for row in sorted(live, key=lambda row: row.state != "working"):
            caller = Caller(row.id, row.client)
            here = in_gemini and row.client == "gemini" and row.worktree == repo.worktree
            if here or caller in named:
                return caller
    return named[0] if named else Caller(None, "gemini" if in_gemini else None)


def default_session(repo: Repository, now: float) -> str | None:
    """The default session: the caller's, else the newest live one in this worktree."""
    if session := identify(repo).session:
        return session
    return next(
        (row.id for row in live_sessions.rows(repo, now) if row.worktree == repo.worktree), None
    )


def waiting(repo: Repository, session: str | None) -> AbstractContextManager[None]:
    """Counts the time inside as the session's time waiting on the queue."""
    return waits.recording(repo, session) if session else nullcontext()
