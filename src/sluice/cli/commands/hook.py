"""Called by an agent client, with its payload on standard input. Always exits 0."""

import time

from sluice.frontends.agents import faults, hook, stdin
from sluice.model.errors import SluiceError


def main(argv: list[str]) -> None:
    now, client = time.time(), " ".join(argv)
    if client in ("-h", "--help"):
        print(f"usage: sluice hook CLIENT\n\n{__doc__} `sluice setup` installs it.")
        return
    try:
        raw = stdin.read()
    except (SluiceError, OSError) as error:
        faults.record(None, client, error, "bad-payload")
        return
    if answer := hook.respond(client, raw, now):
        print(answer)
