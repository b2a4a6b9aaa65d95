"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit code.

A command is a module in `commands/` with `run(args)` and, if it has arguments, `configure(parser)`.
One that must start too fast for argparse has `main(argv)`. Either may return an exit code.
"""

import gc
import io
import os
import sys
from contextlib import nullcontext, suppress
from types import ModuleType

from sluice.model.errors import ExitCode, SluiceError

# Each command's kind, and its line in the help. If its output is lost, a "view" stops and an
# "action" goes on. A "client" command is called by an agent client, and always exits 0.
COMMANDS = {
    "init": ("action", "find the project's checks and write the policy"),
    "submit": ("action", "queue a branch and wait until it lands or fails"),
    "wait": ("action", "wait for a submission"),
    "check": ("action", "test this branch on the target's tip, without landing it"),
    "status": ("view", "show a submission, or a target's queue"),
    "overview": ("view", "show every target"),
    "log": ("view", "print the output of a submission's run"),
    "withdraw": ("action", "take a submission out of the queue"),
    "pause": ("action", "hold a target; it still takes submissions"),
    "resume": ("action", "release a paused target"),
    "run": ("action", "run the queue in the foreground"),
    "board": ("view", "watch everything, in the terminal or a browser"),
    "stats": ("view", "time to land, slot use, and slow, failing and flaky tasks"),
    "box": ("view", "show an agent session's status box"),
    "turns": ("view", "list an agent session's turns"),
    "setup": ("action", "install the hooks for an agent client"),
    "statusline": ("client", "print one live line for an agent client"),
    "protect": ("action", "refuse moves of a target that bypass the queue"),
    "doctor": ("action", "find what is wrong and say how to mend it"),
    "migrate": ("action", "move the queue and its history to PostgreSQL"),
    "completion": ("view", "print a shell's completion script"),
    "demo": ("action", "tour the real queue on a scratch repository"),
    "hook": ("client", None),
    "drive": ("action", None),
    "supervise": ("action", None),
}
SUMMARIES = {name: summary for name, (_, summary) in COMMANDS.items() if summary}
_HELP = ("-h", "--help", "help")


def main() -> int:
    name, *argv = sys.argv[1:] or ["--help"]
    gc.set_threshold(20_000)  # imports alone would set off dozens of collections that find nothing
    _fill_closed_descriptors()
    kind = COMMANDS[name][0] if name in COMMANDS else None
    code = _run_for_client(name, argv) if kind == "client" else _run_for_user(name, argv, kind)
    gc.freeze()  # skips the collections at exit, which take a tenth of a hook's time
    return code


def _fill_closed_descriptors() -> None:
    """Otherwise the next file opened, such as the store or a lock, would be a standard stream."""
    # Read-only, so that a write still fails as it does on a closed descriptor.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _run_for_client(name: str, argv: list[str]) -> int:
    """Always 0: a client takes any other exit code as a reason to stop or to warn its agent."""
    # Python exits with 120 if its own last flush fails, so the stream is closed here.
    with suppress(Exception, KeyboardInterrupt), sys.stdout or nullcontext():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        load(name).main(argv)
    return ExitCode.OK


def _run_for_user(name: str, argv: list[str], kind: str | None) -> int:
    import signal

    from sluice.cli import output

    # A parent may have left this ignored. Every exit code of git would then read as 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    output.guard_streams()
    output.stop_when_lost(kind == "view" or name in (*_HELP, "--version"))
    try:
        code = _dispatch(name, argv)
        sys.stdout.flush()
    except output.OutputLost as lost:
        code = ExitCode.OK if lost.reader_left else ExitCode.INTERNAL
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except Exception as error:
        output.stop_when_lost(False)  # keep this error's exit code if printing fails too
        code = output.report_error(error, as_json="--json" in argv)
    output.finish()
    return code


def load(name: str) -> ModuleType:
    __import__(module := f"sluice.cli.commands.{name}")
    return sys.modules[module]


def _start_driver_early() -> None:
    """A driver takes longer to start than a branch takes to queue, so do both at once."""
    from sluice.git import repository
    from sluice.system.driver_wakeup import wake_driver

    with suppress(SluiceError, OSError):  # the command will report the same error
        if os.path.isdir((repo := repository.find()).state_dir):
            wake_driver(repo.common_dir)


def _dispatch(name: str, argv: list[str]) -> int:
    if name in _HELP:
        print("usage: sluice COMMAND [--help]\n\nA merge queue for coding agents.\n")
        print("\n".join(f"  {command:12}{summary}" for command, summary in SUMMARIES.items()))
        return ExitCode.OK
    if name == "--version":
        print("sluice", sys.modules["sluice"].__version__)
        return ExitCode.OK
    if name not in COMMANDS:
        from sluice.config.toml_table import nearest

        tries = [f"sluice {nearest(name, SUMMARIES)}", "sluice --help"]
        raise SluiceError("usage", f"{name!r} is not a command", tries, ExitCode.USAGE)
    if name in ("submit", "check") and not set(_HELP).intersection(argv):
        _start_driver_early()
    command = load(name)
    if hasattr(command, "main"):
        return command.main(argv) or ExitCode.OK

    from sluice.cli.arguments import parser_for

    return command.run(parser_for(name, command).parse_args(argv)) or ExitCode.OK
