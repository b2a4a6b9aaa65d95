"""Moves a repository's queue and history from its own SQLite file to a shared database."""

import os

from sluice.git import remote, targets
from sluice.git.repository import Repository
from sluice.model import urls
from sluice.model.errors import SluiceError
from sluice.queue.driver.lock import DriverLock
from sluice.store import moving, opening, runs, shared, submissions
from sluice.store.database import Database
from sluice.store.local import FILE, Local


def migrate(repo: Repository, url: str) -> int:
    """Returns the number of submissions. Runs that are going carry on."""
    if not os.path.exists(os.path.join(repo.state_dir, FILE)):
        raise SluiceError("no-queue", "this repository has no queue of its own to move")
    with (
        opening.upgraded(Local.open(repo.state_dir, write=True, timeout=60)) as source,
        opening.upgraded(shared.connect(repo, url, timeout=60)) as destination,
    ):
        name = moving.identify(source)
        (lock := DriverLock(repo)).take(foreground=True)
        try:
            with source.writing():
                _publish_live_work(repo, source)
                count = moving.copy(source, destination, name)
                source.set_fact("moved_to", urls.address(url))
        finally:
            lock.release()
    return count


def _publish_live_work(repo: Repository, db: Database) -> None:
    live = submissions.live(db)
    for target in {submission.target for submission in live}:
        if (name := targets.read(repo, target).remote) is None:
            raise shared.no_remote(target)
        queue = [submission for submission in live if submission.target == target]
        tested = runs.holding(db, [submission.number for submission in queue])
        remote.publish(repo, name, {s.commit for s in queue} | {run.commit for run in tested})
