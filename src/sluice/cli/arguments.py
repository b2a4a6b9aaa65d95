"""Argument parsing that the commands share."""

import argparse
from types import ModuleType
from typing import NoReturn

from sluice.cli import output
from sluice.model import durations
from sluice.model.errors import ExitCode, SluiceError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SluiceError("usage", message, [f"{self.prog} --help"], ExitCode.USAGE)

    def print_help(self, file: object = None) -> None:
        output.stop_when_lost(True)  # whatever the command, its help is a view
        print(self.format_help(), end="", flush=True)

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print one JSON document")


def parser_for(name: str, command: ModuleType) -> Parser:
    parser = Parser(
        prog=f"sluice {name}",
        description=command.__doc__,
        allow_abbrev=False,
        # Given no width, argparse imports shutil and three compressors to ask the terminal.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
    )
    command.configure(parser)
    return parser


def add_waiting_options(parser: Parser) -> None:
    parser.add_argument(
        "--timeout", type=duration, metavar="D", help="stop waiting after D, such as 90s or 10m"
    )
    parser.add_json()


def name(text: str) -> str:
    """An empty one is a script's unset variable, and must not stand for the current branch."""
    if not text:
        raise argparse.ArgumentTypeError("is empty; give a name, or leave it out")
    return text


def duration(text: str) -> int:
    try:
        return durations.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
