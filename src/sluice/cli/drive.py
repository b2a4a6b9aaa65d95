"""Internal: the driver that works in the background. It must start fast, so it has no parser."""

import os
import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from sluice.errors import Exit, SluiceError
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.runs.launch import Launcher

if TYPE_CHECKING:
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
    show_outcomes: "Callable[[list[Submission]], None] | None" = None,
    show_message: Callable[[str], None] = lambda _: None,
) -> None:
    """Connects the driver to its executor and to the consumers of its outcomes, and runs it."""
    with closing(Launcher(repo.common_dir)) as launcher:
        launcher.prepare()  # its start-up overlaps the imports below

        from sluice.executors.local.executor import LocalExecutor
        from sluice.rounds import driver, driver_log
        from sluice.store import machine

        # Before it takes the lock and writes reports, which belong to the other machine's driver.
        machine.check(repo.state_dir, write=False)

        def log(message: str) -> None:
            driver_log.write(repo, message)
            show_message(message)

        consumers = [driver.Consumer("agents", partial(_wake_agents, repo))]
        if show_outcomes:
            consumers.append(driver.Consumer(None, show_outcomes))
        executor = LocalExecutor(launcher, repo.run_dir)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.chdir(repo.common_dir)
        options = driver.Terms(foreground, linger, executor, consumers, log)
        driver.drive(Repository.whole(repo.common_dir), options)


def _wake_agents(repo: Repository, ended: "list[Submission]") -> None:
    for submission in ended:
        if submission.session:
            from sluice.sessions import outcomes

            outcomes.announce(repo, submission)
