"""Argument parsing that the commands share."""

import argparse
from types import ModuleType
from typing import NoReturn

from sluice.cli import output
from sluice.model import durations
from sluice.model.errors import ExitCode, SluiceError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SluiceError("usage", message, [f"{self.prog} --help"], ExitCode.USAGE)

    def print_help(self, file: object = None) -> None:
        output.stop_when_lost(True)  # help is a view, even for an action
        print(self.format_help(), end="", flush=True)


def parser_for(name: str, command: ModuleType) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"sluice {name}",
        description=command.__doc__,
        allow_abbrev=False,
        # Given no width, argparse imports shutil and three compressors to ask the terminal.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
    )
    if hasattr(command, "configure"):
        command.configure(parser)
    if getattr(command, "HAS_JSON", True):
        parser.add_argument("--json", action="store_true", help="print one JSON document")
    return parser


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout", type=duration, metavar="D", help="stop waiting after D, such as 90s or 10m"
    )


def add_submission(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", type=not_empty, metavar="N", help="or a branch; default: the current one"
    )


def not_empty(text: str) -> str:
    """An empty name comes from a script's unset variable. It must not mean the current branch."""
    if not text:
        raise argparse.ArgumentTypeError("is empty; give a name, or leave it out")
    return text


def duration(text: str) -> int:
    try:
        return durations.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
