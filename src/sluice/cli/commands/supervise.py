"""Internal: takes runs from standard input, which is a socket, and forks a supervisor for each."""

import os
import stat

from sluice.model.errors import ExitCode, SluiceError


def main(argv: list[str]) -> None:
    if len(argv) != 1 or not stat.S_ISSOCK(os.fstat(0).st_mode):
        message = "supervise is started by the queue itself"
        raise SluiceError("usage", message, ["sluice run"], ExitCode.USAGE)

    from sluice.executors.local import fork_server

    fork_server.serve(argv[0])
