"""List an agent session's turns, one a line, the newest last."""

import time
from argparse import Namespace
from itertools import islice

from sluice.cli.commands import box
from sluice.cli.output import print_answer
from sluice.frontends.agents import caller, drawing, ledger, live_sessions, turns, waits
from sluice.frontends.agents.turns import Turn
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.model.durations import rfc3339
from sluice.model.errors import SluiceError

_MAX_TURNS = 1000
configure = box.configure


def run(args: Namespace) -> None:
    repo, now = repository.find(), time.time()
    session = args.session or caller.default_session(repo, now)
    listed = _read(repo, session, now) if session else []
    document = {"schema": "sluice/turns@1", "session": session, "turns": [*map(_document, listed)]}
    if_none = "That session has had no turn here." if session else drawing.NO_SESSION
    print_answer(args.json, document, [*map(drawing.turn_line, listed)] or [if_none])


def _read(repo: Repository, session: str, now: float) -> list[Turn]:
    open_waits = live_sessions.spans(waits.read_pending(repo, now), session)
    try:
        with ledger.reading(repo) as reader:
            return [*islice(turns.walk(reader.newest_first(session), now, open_waits), _MAX_TURNS)][
                ::-1
            ]
    except ledger.UNREADABLE as error:
        message = f"the ledger cannot be read: {error}"
        raise SluiceError("ledger-unusable", message, ["sluice doctor"]) from None


def _document(turn: Turn) -> dict[str, object]:
    return {
        "started": rfc3339(turn.started),
        "elapsed_secs": int(turn.elapsed),
        "complete": turn.complete,
        "interrupted": turn.interrupted,
        "waited_secs": int(turn.waited),
        "bounces": turn.bounces,
        "wakes": turn.wakes,
    }
