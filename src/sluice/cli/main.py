"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit code.

A command is a module in `commands/` with `configure(parser)` and `run(args) -> int`. One that is
too short of time for argparse has `main(argv) -> int` instead.
"""

import gc
import io
import os
import sys
from contextlib import nullcontext, suppress
from types import ModuleType

from sluice.model.errors import ExitCode, SluiceError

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
INTERNAL = ("hook", "drive", "supervise")
_VIEWS = ("status", "overview", "log", "board", "stats", "box", "turns", "completion")
"""Printing is all that these do. Every other command goes on if its output is lost."""
_HELP = ("-h", "--help", "help")
_CLIENT_CALLS = ("hook", "statusline")


def main() -> int:
    name, *argv = sys.argv[1:] or ["--help"]
    gc.set_threshold(20_000)  # imports alone would set off dozens of collections that find nothing
    _fill_closed_descriptors()
    code = _serve_client(name, argv) if name in _CLIENT_CALLS else _serve_user(name, argv)
    gc.freeze()  # spares the collections at exit, a tenth of a hook's time
    return code


def _fill_closed_descriptors() -> None:
    """Otherwise the next file opened, such as the store or a lock, would be a standard stream."""
    # Read-only, so that a write still fails as it does on a closed descriptor.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _serve_client(name: str, argv: list[str]) -> int:
    """Always 0: a client takes any other exit code as a reason to stop or to warn its agent."""
    # Python exits with 120 if its own last flush fails, so the stream is closed here.
    with suppress(Exception, KeyboardInterrupt), sys.stdout or nullcontext():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        load(name).main(argv)
    return ExitCode.OK


def _serve_user(name: str, argv: list[str]) -> int:
    from sluice.cli import output

    output.guard_streams()
    output.stop_when_lost(name in (*_VIEWS, *_HELP, "--version"))
    try:
        code = _dispatch(name, argv)
        sys.stdout.flush()
    except output.Lost as lost:
        code = ExitCode.OK if lost.reader_left else ExitCode.INTERNAL
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except Exception as error:
        output.stop_when_lost(False)  # the error's exit code says more than the stream's
        code = output.report(error, as_json="--json" in argv)
    output.finish()
    return code


def load(name: str) -> ModuleType:
    __import__(module := f"sluice.cli.commands.{name}")
    return sys.modules[module]


def _start_driver_early() -> None:
    """A driver takes longer to start than a branch takes to queue, so do both at once."""
    from sluice.git import repository
    from sluice.system import client_sandbox
    from sluice.system.driver_wakeup import wake_driver

    with suppress(SluiceError, OSError):  # the command itself will meet it, and say so
        if os.path.isdir((repo := repository.find()).state_dir):
            wake_driver(repo.common_dir, start=not client_sandbox.inside(repo.common_dir))


def _dispatch(name: str, argv: list[str]) -> int:
    if name in _HELP:
        print("usage: sluice COMMAND [--help]\n\nA merge queue for coding agents.\n")
        print("\n".join(f"  {command:12}{summary}" for command, summary in COMMANDS.items()))
        return ExitCode.OK
    if name == "--version":
        print("sluice", sys.modules["sluice"].__version__)
        return ExitCode.OK
    if name not in COMMANDS and name not in INTERNAL:
        from sluice.config.toml_table import nearest

        tries = [f"sluice {nearest(name, COMMANDS)}", "sluice --help"]
        raise SluiceError("usage", f"{name!r} is not a command", tries, ExitCode.USAGE)
    if name in ("submit", "check") and not set(_HELP).intersection(argv):
        _start_driver_early()
    command = load(name)
    if hasattr(command, "main"):
        return int(command.main(argv))

    from sluice.cli.arguments import parser_for

    return int(command.run(parser_for(name, command).parse_args(argv)))
