"""List an agent session's turns, one a line, the newest last."""

import time
from argparse import Namespace
from itertools import islice

from sluice.cli.arguments import Parser
from sluice.cli.commands import box
from sluice.cli.output import print_json
from sluice.frontends.agents import caller, drawing, ledger, roster, turns, waits
from sluice.frontends.agents.turns import Turn
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.model.durations import rfc3339
from sluice.model.errors import SluiceError

_MOST = 1000


def configure(parser: Parser) -> None:
    box.configure(parser)


def run(args: Namespace) -> int:
    repo, now = repository.find(), time.time()
    session = args.session or caller.session_meant(repo, now)
    listed = _read(repo, session, now) if session else []
    if args.json:
        documents = [_document(turn) for turn in listed]
        print_json({"schema": "sluice/turns@1", "session": session, "turns": documents})
    elif session:
        print("\n".join(map(drawing.turn_line, listed)) or "That session has had no turn here.")
    else:
        print(drawing.NO_SESSION)
    return 0


def _read(repo: Repository, session: str, now: float) -> list[Turn]:
    going = roster.spans(waits.unentered(repo, now), session)
    try:
        with ledger.reading(repo) as book:
            return [*islice(turns.walk(book.newest_first(session), now, going), _MOST)][::-1]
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
