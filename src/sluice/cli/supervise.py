"""Internal: waits for one run on standard input, which is a socket, and holds it to its end."""

import os
import stat

from sluice.errors import Exit, SluiceError


def main(argv: list[str]) -> int:
    if argv or not stat.S_ISSOCK(os.fstat(0).st_mode):
        message = "supervise is started by the queue itself"
        raise SluiceError("usage", message, ["sluice run"], Exit.USAGE)

    from sluice.runs import supervisor

    supervisor.serve()
    return Exit.OK
