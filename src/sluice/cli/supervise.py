"""Internal: takes runs from standard input, which is a socket, and forks a supervisor for each."""

import os
import stat

from sluice.errors import Exit, SluiceError


def main(argv: list[str]) -> int:
    if len(argv) != 1 or not stat.S_ISSOCK(os.fstat(0).st_mode):
        message = "supervise is started by the queue itself"
        raise SluiceError("usage", message, ["sluice run"], Exit.USAGE)

    from sluice.runs import nursery

    nursery.serve(argv[0])
    return Exit.OK
