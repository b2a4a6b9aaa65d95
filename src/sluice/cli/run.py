"""Run the queue in the foreground, taking over from the background driver."""

import os
import signal
import sys
from argparse import SUPPRESS, Namespace
from contextlib import suppress

from sluice.cli.arguments import Parser
from sluice.errors import SluiceError
from sluice.git import repository
from sluice.git.repository import Repository
from sluice.runs.launch import Launcher
from sluice.store.records import Submission
from sluice.text import plain

_LINGER = 3.0


def configure(parser: Parser) -> None:
    parser.add_argument("--until-empty", action="store_true", help="stop when there is no work")
    parser.add_argument("--detached", action="store_true", help=SUPPRESS)
    parser.add_json()


def run(args: Namespace) -> int:
    repo, launcher, ended = repository.find(), Launcher(), []
    launcher.prepare()  # its start-up overlaps the imports below

    from sluice import sandbox
    from sluice.rounds import controls, driver, driver_log
    from sluice.store import machine

    # Before it takes the lock and writes reports, which belong to the other machine's driver.
    machine.check(repo.state_dir, write=False)

    def log(message: str) -> None:
        driver_log.write(repo, message)
        if not args.detached:
            print(plain(message), file=sys.stderr)

    def on_outcome(submission: Submission) -> None:
        if submission.session:
            from sluice.sessions import outcomes

            outcomes.announce(repo, submission)
        if args.json:
            ended.append(submission)
        elif not args.detached:
            _print_outcome(submission)

    linger = _LINGER if args.detached else 0 if args.until_empty else float("inf")
    terms = driver.Terms(not args.detached, linger, on_outcome, log)
    # The driver speaks for the repository, not for the worktree that it was started in.
    whole = Repository(repo.common_dir, repo.common_dir, None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if not args.detached:
            if sandbox.inside(repo):
                message = "checks cannot run inside a client's sandbox; run this outside it"
                raise SluiceError("sandbox", message)
            _check_ready(repo)
        os.chdir(repo.common_dir)
        driver.drive(whole, terms, launcher)
        if not (args.detached or os.path.isdir(repo.state_dir)):
            raise SluiceError("store", f"{repo.state_dir} was removed, and the queue with it")
    except KeyboardInterrupt:
        if not args.detached:
            controls.nudge(repo)  # hand what is left back to the background
        raise
    except Exception as error:
        if args.detached:
            log(f"the driver stopped: {error!r}")
        raise
    finally:
        launcher.close()
    if args.json:
        _print_document(ended)
    return 0


def _check_ready(repo: Repository) -> None:
    from sluice import targets
    from sluice.git import process

    process.require_version(repo.common_dir)
    targets.choose(repo, None)


def _print_outcome(submission: Submission) -> None:
    from sluice.views import wording
    from sluice.views.branch import Standing

    with suppress(OSError):  # the queue matters more than a reader that has left
        print(wording.headline(Standing(submission)), flush=True)


def _print_document(ended: list[Submission]) -> None:
    from sluice.cli.output import print_json
    from sluice.views import documents
    from sluice.views.branch import Standing

    outcomes = [documents.submission(Standing(submission)) for submission in ended]
    print_json({"schema": "sluice/run@1", "outcomes": outcomes})
