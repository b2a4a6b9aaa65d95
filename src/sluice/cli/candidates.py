"""What may come next on a command line, according to the commands' own parsers."""

import shlex
import sqlite3
from argparse import SUPPRESS, Action
from collections.abc import Iterator
from contextlib import suppress

from sluice.cli import main
from sluice.cli.arguments import parser_for
from sluice.git import refs, repository
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import one_line

Candidates = dict[str, str]
"""Each word, and what it means."""

_HELP = {"--help": "show the help"}
_ENDED = 10
_STORE_TIMEOUT = 1.0


def for_line(line: str) -> Candidates | None:
    """`line` ends at the cursor. None stands for any folder, which is the shell's to find."""
    *before, word = _words(line)
    if len(before) < 2:
        options = {**_HELP, "--version": "show the version"}
        return _starting(word, options if word.startswith("-") else main.SUMMARIES)
    name, *given = before[1:]
    if name not in main.SUMMARIES:
        return {}
    if not hasattr(command := main.load(name), "run"):
        return _starting(word, _HELP)
    actions = parser_for(name, command)._actions  # argparse has no public way to list them
    return _arguments([action for action in actions if action.help != SUPPRESS], given, word)


def _arguments(actions: list[Action], given: list[str], word: str) -> Candidates | None:
    options = {flag: action for action in actions for flag in action.option_strings}
    positionals = [action for action in actions if not action.option_strings]
    awaited, used = None, set()
    for argument in given:
        if awaited:
            awaited = None
        elif action := options.get(argument.partition("=")[0]):
            used.add(action)
            awaited = action if action.nargs != 0 and "=" not in argument else None
        else:
            positionals = positionals[1:]
    flag, equals, value = word.partition("=")
    if awaited:
        return _values(awaited, word)
    if equals and flag in options:
        return {f"{flag}={k}": v for k, v in (_values(options[flag], value) or {}).items()}
    if positionals and not word.startswith("-"):
        return _values(positionals[0], word)
    flags = {f: a.help or "" for f, a in options.items() if a not in used and f.startswith("--")}
    return _starting(word, flags)


def _values(action: Action, word: str) -> Candidates | None:
    """What an argument takes is told by the name that its help gives it."""
    kinds = str(action.metavar).split("|")
    if "PATH" in kinds:
        return None
    found = dict.fromkeys(map(str, action.choices or ()), "")
    with suppress(SluiceError, sqlite3.Error, OSError):  # a completion must print no error
        for kind in filter(_KINDS.__contains__, kinds):
            found |= _KINDS[kind](repository.find())
    return _starting(word, found)


def _branches(repo: Repository) -> Iterator[tuple[str, str]]:
    return ((name, "") for name in refs.branches(repo))


def _targets(repo: Repository) -> Iterator[tuple[str, str]]:
    from sluice.git import targets

    return ((name, "") for name in targets.names(repo))


def _submissions(repo: Repository) -> Iterator[tuple[str, str]]:
    """Those in the queue, and the few that ended last."""
    from sluice.store import opening, submissions, targets

    with opening.for_reading(repo, _STORE_TIMEOUT) as db:
        found = [each for each in submissions.live(db) if not each.is_check]
        found += [
            each for name in targets.every(db) for each in submissions.outcomes(db, name, _ENDED)
        ]
    return ((str(each.number), f"{one_line(each.branch)}, {each.shown_state}") for each in found)


_KINDS = {"BRANCH": _branches, "TARGET": _targets, "N": _submissions}


def _starting(word: str, candidates: Candidates) -> Candidates:
    return {k: v for k, v in candidates.items() if k.startswith(word) and k.isprintable()}


def _words(line: str) -> list[str]:
    """The last is the one being typed, which may be empty, or have a quote still open."""
    for closing in ("", '"', "'"):
        with suppress(ValueError):
            *before, word = shlex.split(f"{line}\0{closing}")
            return [*before, word.removesuffix("\0")]
    return [""]
