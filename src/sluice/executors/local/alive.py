"""Tells whether a run still has processes, by a file that they keep locked."""

import os

from sluice.system import locks

FILE = "alive"


def claim(run_dir: str) -> int:
    """The descriptor that the run's processes are to hold.

    The file is locked before it is renamed into place. So `is_alive` cannot block the lock, and an
    unlocked file always means that the run is over.
    """
    path = os.path.join(run_dir, FILE)
    lock = locks.acquire(f"{path}.draft")
    assert lock is not None, f"{run_dir} is in use"
    try:
        os.replace(f"{path}.draft", path)
    except OSError:
        os.close(lock)
        raise
    return lock


def is_claimed(run_dir: str) -> bool:
    return os.path.exists(os.path.join(run_dir, FILE))


def is_alive(run_dir: str) -> bool:
    return locks.is_held(os.path.join(run_dir, FILE))
