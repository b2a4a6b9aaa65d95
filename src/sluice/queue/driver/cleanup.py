"""Keeps the disk bounded: old run folders, pins, checkouts, results and sessions go."""

import os
import shutil
import time
from contextlib import suppress

from sluice.executors.local import checkouts
from sluice.git import refs, remote
from sluice.git.repository import Repository
from sluice.store import ledger_pruning, outbox, runs, strikes, submissions, targets
from sluice.store.database import Database

_DAY = 86400
RUN_FOLDER_SECS = 7 * _DAY
RUN_FOLDERS = 500
RUN_FOLDER_BYTES = 2 << 30
PIN_SECS = 30 * _DAY
RESULT_SECS = 90 * _DAY
_THOROUGH_EVERY = 3600
_SUBMITTING_SECS = 3600


def clean_up(repo: Repository, db: Database) -> None:
    now = db.now()
    pinned = refs.pinned(repo)  # read first: a pin made after this is left alone
    live = submissions.live(db)
    in_use = runs.going(db) + runs.uncleared(db) + runs.holding(db, [s.number for s in live])
    unused = pinned - submissions.unmerged(db, now - PIN_SECS) - {run.commit for run in in_use}
    # A commit is pinned, and perhaps pushed, before its submission is stored.
    young = {c for c in unused if refs.pinned_since(repo, c, time.time() - _SUBMITTING_SECS)}
    _unpin(repo, db, unused - {commit for commit in young if not runs.has_tested(db, commit)})
    _remove_run_folders(repo, {run.id for run in in_use})

    stamp = os.path.join(repo.state_dir, "swept")
    with suppress(FileNotFoundError):
        if abs(time.time() - os.path.getmtime(stamp)) < _THOROUGH_EVERY:
            return
    checkouts.prune(repo.common_dir, time.time())
    ledger_pruning.prune(repo.state_dir, time.time(), secs=2)
    with db.writing():
        runs.forget_before(db, min([now - RESULT_SECS, *(s.submitted for s in live)]))
        strikes.forget_before(db, now - PIN_SECS)
        outbox.forget_before(db, now - PIN_SECS)
    with open(stamp, "w"):
        os.utime(stamp)


def _unpin(repo: Repository, db: Database, commits: set[str]) -> None:
    if commits and db.shared:
        for name in {target.remote for target in targets.every(db).values() if target.remote}:
            remote.unpublish(repo, name, commits)
    refs.unpin(repo, commits)


def _remove_run_folders(repo: Repository, in_use: set[int]) -> None:
    root = os.path.dirname(repo.run_dir(0))
    names = os.listdir(root) if os.path.isdir(root) else []
    newest_first = sorted((int(name) for name in names if name.isdecimal()), reverse=True)
    total = 0
    for count, run in enumerate(newest_first):
        with os.scandir(repo.run_dir(run)) as files:
            found = [file.stat(follow_symlinks=False) for file in files]
        total += sum(file.st_size for file in found)
        age = time.time() - max((file.st_mtime for file in found), default=0)
        too_much = count >= RUN_FOLDERS or (count and total > RUN_FOLDER_BYTES)
        if run not in in_use and (too_much or age > RUN_FOLDER_SECS):
            shutil.rmtree(repo.run_dir(run), ignore_errors=True)
