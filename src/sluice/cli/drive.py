"""Internal: the driver that works in the background. It must start fast, so it has no parser."""

import os
import signal
from collections.abc import Callable
from contextlib import closing

from sluice.errors import Exit, SluiceError
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.runs.launch import Launcher
from sluice.store.records import Submission

_LINGER = 3.0


def main(argv: list[str]) -> int:
    if argv:
        raise SluiceError(
            "usage", "drive is started by the queue itself", ["sluice run"], Exit.USAGE
        )
    repo = repository.find()
    try:
        serve(repo, foreground=False, linger=_LINGER)
    except Exception as error:
        from sluice.rounds import driver_log

        if not (isinstance(error, SluiceError) and error.kind == "other-machine"):
            driver_log.write(repo, f"the driver stopped: {error!r}")
        raise
    return Exit.OK


def serve(
    repo: Repository,
    foreground: bool,
    linger: float,
    show_outcome: Callable[[Submission], None] = lambda _: None,
    show_message: Callable[[str], None] = lambda _: None,
) -> None:
    with closing(Launcher()) as launcher:
        launcher.prepare()  # its start-up overlaps the imports below

        from sluice.rounds import driver, driver_log
        from sluice.store import machine

        # Before it takes the lock and writes reports, which belong to the other machine's driver.
        machine.check(repo.state_dir, write=False)

        def log(message: str) -> None:
            driver_log.write(repo, message)
            show_message(message)

        def on_outcome(submission: Submission) -> None:
            if submission.session:
                from sluice.sessions import outcomes

                outcomes.announce(repo, submission)
            show_outcome(submission)

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.chdir(repo.common_dir)
        # The driver speaks for the repository, not for the worktree that it was started in.
        whole = Repository(repo.common_dir, repo.common_dir, None)
        driver.drive(whole, driver.Terms(foreground, linger, on_outcome, log), launcher)
