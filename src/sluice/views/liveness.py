"""Tells a run that is going from one that only the store still takes to be."""

import os
import time
from collections.abc import Sequence

from sluice.executors.folder import ENDING, RunFolder
from sluice.executors.local import alive
from sluice.model.records import Run, Worker

_HANDOVER = 2.0
"""Seconds for a driver to launch a run that it has stored, or to collect one that has finished."""


def has_stopped(run: Run, run_dir: str | None, hosts: Sequence[Worker], now: float) -> bool:
    """For a run that has started. `run_dir` is None on another host, where its lease must tell."""
    if run_dir is None:
        return all(worker.id != run.worker for worker in hosts)
    try:
        if not alive.is_claimed(run_dir):
            return abs(now - (run.started or now)) > _HANDOVER
        return not (alive.is_alive(run_dir) or _has_just_finished(RunFolder(run_dir)))
    except OSError:
        return True  # nothing can be said of a folder that cannot be read


def _has_just_finished(folder: RunFolder) -> bool:
    """Without this, every submission would read `queued` for an instant before its outcome."""
    if (ending := folder.ending()) is None or ending.how != "finished":
        return False
    return abs(time.time() - os.path.getmtime(folder.file(ENDING))) < _HANDOVER
