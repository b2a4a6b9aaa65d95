"""Print a shell's completion script."""

import os
from argparse import SUPPRESS, ArgumentParser, Namespace

HAS_JSON = False
_FOLDERS = 3
"""The exit code that tells a script to let its shell complete a folder's name."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    # The scripts call back with the command line so far, so they never fall behind the commands.
    parser.add_argument("--line", help=SUPPRESS)


def run(args: Namespace) -> int:
    if args.line is None:
        path = os.path.join(os.path.dirname(__file__), "shells", f"sluice.{args.shell}")
        with open(path, encoding="utf-8") as script:
            print(script.read(), end="")
        return 0

    from sluice.cli import candidates

    found = candidates.for_line(args.line)
    for word, meaning in (found or {}).items():
        print(f"{word}\t{meaning}")
    return _FOLDERS if found is None else 0
