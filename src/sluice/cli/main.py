"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit code.

A command is a module of this package with `configure(parser)` and `run(args) -> int`. One that is
too short of time for argparse has `main(argv) -> int` instead.
"""

import gc
import io
import os
import sys
from types import ModuleType

from sluice.errors import Exit, SluiceError

COMMANDS = {
    "init": "find the project's checks and write the policy",
    "submit": "queue a branch and wait until it lands or fails",
    "wait": "wait for a submission",
    "check": "test this branch on the target's tip, without landing it",
    "status": "show a submission, or a target's queue",
    "overview": "show every target",
    "log": "print the output of a submission's run",
    "withdraw": "take a submission out of the queue",
    "pause": "hold a target; it still takes submissions",
    "resume": "release a paused target",
    "run": "run the queue in the foreground",
    "board": "watch everything, in the terminal or a browser",
    "stats": "time to land, slot use, and slow, failing and flaky tasks",
    "box": "show an agent session's status box",
    "turns": "list an agent session's turns",
    "setup": "install the hooks for an agent client",
    "statusline": "print one live line for an agent client",
    "protect": "refuse moves of a target that bypass the queue",
    "doctor": "find what is wrong and say how to mend it",
    "migrate": "move the queue and its history to PostgreSQL",
    "completion": "print a shell's completion script",
    "demo": "tour the real queue on a scratch repository",
}
INTERNAL = ("hook", "supervise")


def main() -> int:
    argv = sys.argv[1:]
    gc.set_threshold(20_000)  # imports alone would set off dozens of collections that find nothing
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.OK
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except Exception as error:
        from sluice.cli.output import report

        return report(error, as_json="--json" in argv)
    gc.freeze()  # spares the collections at exit, a tenth of a hook's time
    return code


def load(name: str) -> ModuleType:
    __import__(f"sluice.cli.{name}")
    return sys.modules[f"sluice.cli.{name}"]


def _dispatch(argv: list[str]) -> int:
    name = argv[0] if argv else "--help"
    if name in ("-h", "--help", "help"):
        print("usage: sluice COMMAND [--help]\n\nA merge queue for coding agents.\n")
        print("\n".join(f"  {command:12}{summary}" for command, summary in COMMANDS.items()))
        return Exit.OK
    if name == "--version":
        print("sluice", sys.modules["sluice"].__version__)
        return Exit.OK
    if name not in COMMANDS and name not in INTERNAL:
        from sluice.settings import nearest

        tries = [f"sluice {nearest(name, COMMANDS)}", "sluice --help"]
        raise SluiceError("usage", f"{name!r} is not a command", tries, Exit.USAGE)
    command = load(name)
    if hasattr(command, "main"):
        return int(command.main(argv[1:]))

    from sluice.cli.arguments import parser_for

    return int(command.run(parser_for(name, command).parse_args(argv[1:])))
