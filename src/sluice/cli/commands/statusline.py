"""Print one line with the turn clock and this session's progress. Always exits 0."""

import time
from contextlib import suppress

from sluice.frontends.agents import box, drawing, stdin
from sluice.frontends.agents.clients.payload import Payload
from sluice.git import repository
from sluice.model.errors import SluiceError


def main(argv: list[str]) -> None:
    if "-h" in argv or "--help" in argv:
        print(f"usage: sluice statusline\n\n{__doc__}")
        print("It reads the session from Claude Code's status line input, if there is any.")
        return
    with suppress(Exception):  # an error message would be drawn as the status line
        session, folder, now = None, ".", time.time()
        with suppress(SluiceError):
            payload = Payload(stdin.read())
            session = payload.id("session_id")
            folder = payload.text("workspace", "current_dir") or payload.text("cwd") or "."
        repo = repository.find(folder)
        if session is None:
            from sluice.frontends.agents import caller

            session = caller.default_session(repo, now)
        if line := drawing.status_line(repo, box.read(repo, session, now)):
            print(line)
