"""Internal: the driver that works in the background. It must start fast, so it has no parser."""

import os
import signal
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from sluice.executors.local.launcher import RESTARTS, Launcher
from sluice.git import process, repository
from sluice.git.repository import Repository
from sluice.model.errors import ExitCode, SluiceError

if TYPE_CHECKING:
    from sluice.model.records import Submission

_LINGER = 3.0


def main(argv: list[str]) -> None:
    if argv:
        raise SluiceError("usage", "the queue starts this itself", ["sluice run"], ExitCode.USAGE)
    serve(repository.find(), foreground=False, linger=_LINGER)


def serve(
    repo: Repository,
    foreground: bool,
    linger: float,
    show_outcomes: "Callable[[list[Submission]], None] | None" = None,
    show_message: Callable[[str], None] = lambda _: None,
) -> None:
    """Connects the driver to its executor and to the consumers of its outcomes, and runs it."""
    # Whoever started it may have been inside a git hook or an agent's shell.
    clean = process.environment()
    os.environ.clear()
    os.environ.update(clean)
    with closing(Launcher(repo.common_dir)) as launcher:
        launcher.prepare()  # its start-up overlaps the imports below

        from sluice.executors.local.executor import LocalExecutor
        from sluice.queue import driver_log
        from sluice.queue.driver import loop
        from sluice.store import machine

        # Before it takes the lock and writes reports, which belong to the other machine's driver.
        machine.check(repo.state_dir, write=False)

        def log(message: str) -> None:
            driver_log.write(repo, message)
            show_message(message)

        if RESTARTS in os.environ:
            log("the last driver was killed, and this one takes its place")
        consumers = [loop.Consumer("agents", partial(_wake_agents, repo))]
        if show_outcomes:
            consumers.append(loop.Consumer(None, show_outcomes))
        executor = LocalExecutor(launcher, repo.run_dir)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.chdir(repo.common_dir)
        options = loop.DriverOptions(foreground, linger, executor, consumers, log)
        try:
            loop.drive(Repository.whole(repo.common_dir), options)
        except Exception as error:
            driver_log.write(repo, f"the driver stopped: {error!r}")
            raise


def _wake_agents(repo: Repository, ended: "list[Submission]") -> None:
    for submission in ended:
        if submission.session:
            from sluice.frontends.agents import ledger, outcomes

            try:
                outcomes.announce(repo, submission)
            except ledger.UNREADABLE as error:
                if not ledger.is_damage(error):  # the next hook replaces a damaged one
                    raise SluiceError("ledger-unusable", f"the ledger: {error}") from None
