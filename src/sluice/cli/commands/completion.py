"""Print a shell's completion script."""

import os
import sqlite3
from argparse import Action, ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

import argcomplete

from sluice.cli.arguments import add_arguments
from sluice.cli.main import SUMMARIES, load
from sluice.git import refs, repository
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import one_line

HAS_JSON = False
_RECENT_OUTCOMES = 10
_STORE_TIMEOUT_SECS = 1.0


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: Namespace) -> None:
    print(argcomplete.shellcode(["sluice"], use_defaults=False, shell=args.shell))


def complete() -> None:
    """Answer the script's call for a Tab, and exit."""
    parser = ArgumentParser(prog="sluice")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers()
    for name, summary in SUMMARIES.items():
        command = commands.add_parser(name, help=summary)
        if name in os.environ["COMP_LINE"].split():  # loading every command would be slow
            add_arguments(command, load(name))
    completer: Any = _values  # argcomplete takes a function, though its types name only a class
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=completer)


def _values(prefix: str, action: Action, **_: object) -> dict[str, str]:
    """Each value that an argument can take, with a description. Its metavar gives the kinds."""
    kinds = str(action.metavar).split("|")
    found: dict[str, str] = {}
    if "PATH" in kinds:
        found |= dict.fromkeys(argcomplete.DirectoriesCompleter()(prefix), "")
    with suppress(SluiceError, sqlite3.Error, OSError):
        if "BRANCH" in kinds:
            found |= dict.fromkeys(refs.branches(repository.find()), "")
        if "TARGET" in kinds:
            from sluice.git import targets

            found |= dict.fromkeys(targets.names(repository.find()), "")
        if "N" in kinds:
            found |= _submissions(repository.find())
    return {value: text for value, text in found.items() if value.isprintable()}


def _submissions(repo: Repository) -> dict[str, str]:
    """Those in the queue, and the few that ended last."""
    from sluice.store import opening, submissions, targets

    with opening.for_reading(repo, _STORE_TIMEOUT_SECS) as db:
        found = [each for each in submissions.live(db) if not each.is_check]
        for name in targets.every(db):
            found += submissions.outcomes(db, name, _RECENT_OUTCOMES)
    return {str(each.number): f"{one_line(each.branch)}, {each.shown_state}" for each in found}
