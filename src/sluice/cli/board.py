"""Watch every queue, run and agent, live, in the terminal or a browser. It changes nothing."""

import sys
from argparse import ArgumentTypeError, Namespace
from contextlib import closing

from sluice.cli import overview
from sluice.cli.arguments import Parser
from sluice.cli.ticker import can_redraw
from sluice.errors import Exit, SluiceError
from sluice.git import repository


def configure(parser: Parser) -> None:
    parser.add_argument("--web", action="store_true", help="serve it to a browser, on loopback")
    parser.add_argument(
        "--port", type=_port, metavar="P", help="with --web; 0 takes any port that is free"
    )
    parser.add_json()


def run(args: Namespace) -> int:
    if args.port is not None and not args.web:
        message = "--port is for the board in a browser"
        raise SluiceError("usage", message, [f"sluice board --web --port {args.port}"], Exit.USAGE)
    if args.web:
        return _serve(args)
    if args.json:
        return overview.run(args)

    from sluice.board.source import Source
    from sluice.board.terminal import screen

    with closing(Source(repository.find())) as source:
        if can_redraw(sys.stdout):
            screen.watch(source)
        else:
            screen.print_once(source)
    return Exit.OK


def _serve(args: Namespace) -> int:
    from sluice.board.web import server
    from sluice.cli.output import print_json

    def announce(url: str) -> None:
        if args.json:
            print_json({"schema": "sluice/board@1", "url": url})
        else:
            print(f"The board is at {url}")
            print("That address holds its token, so keep it to yourself. Ctrl-C stops it.")
        sys.stdout.flush()

    server.serve(repository.find(), args.port, announce)
    return Exit.OK


def _port(text: str) -> int:
    if text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535:
        return int(text)
    raise ArgumentTypeError(f"{text!r} is not a port; give a number from 0 to 65535")
