"""Watch every queue, run and agent, live, in the terminal or a browser. It changes nothing."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing

from sluice.cli.commands import overview
from sluice.cli.output import print_answer
from sluice.cli.ticker import can_redraw
from sluice.git import repository
from sluice.model.errors import ExitCode, SluiceError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--web", action="store_true", help="serve it to a browser, on loopback")
    parser.add_argument(
        "--port", type=_port, metavar="P", help="with --web; 0 takes any port that is free"
    )


def run(args: Namespace) -> None:
    if args.port is not None and not args.web:
        message = "--port is for the board in a browser"
        raise SluiceError(
            "usage", message, [f"sluice board --web --port {args.port}"], ExitCode.USAGE
        )
    if args.web:
        _serve(args)
    elif args.json:
        overview.run(args)
    else:
        _draw()


def _draw() -> None:
    from sluice.frontends.board.source import Source
    from sluice.frontends.board.terminal import screen

    with closing(Source(repository.find())) as source:
        if can_redraw(sys.stdout):
            screen.watch(source)
        else:
            screen.print_once(source)


def _serve(args: Namespace) -> None:
    from sluice.frontends.board.web import server

    def announce(url: str) -> None:
        warning = "That address holds its token, so keep it to yourself. Ctrl-C stops it."
        document = {"schema": "sluice/board@1", "url": url}
        print_answer(args.json, document, [f"The board is at {url}", warning])
        sys.stdout.flush()

    server.serve(repository.find(), args.port, announce)


def _port(text: str) -> int:
    if text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535:
        return int(text)
    raise ArgumentTypeError(f"{text!r} is not a port; give a number from 0 to 65535")
