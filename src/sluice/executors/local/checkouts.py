"""The pool of checkouts: who has which, and when they are removed.

NAME-HASH/   repository    the path of its git folder
             cache/        the task runner's
             ID.lock       locked while in use; names the run until it is gone
             ID/NAME-ID/   the checkout
             ID/state/     what sluice knows of it
"""

import json
import os
import re
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from sluice.system import host, locks
from sluice.system.files import paths_in, remove
from sluice.system.process_tree import ProcessTree

IDLE_SECS = 7 * 86400
_WAIT_SECS = 0.1
CACHE_BYTES = 5 * 1024**3


class Checkout(NamedTuple):
    folder: str
    lock: int

    @property
    def root(self) -> str:
        """Docker Compose names a project after this folder, so no two have the same name."""
        pool, name = os.path.split(self.folder)
        label = os.path.basename(pool).partition("-")[0]
        return os.path.join(self.folder, f"{label}-{name}")

    @property
    def state_dir(self) -> str:
        return os.path.join(self.folder, "state")

    @property
    def cache_dir(self) -> str:
        return os.path.join(os.path.dirname(self.folder), "cache")

    def clear_siblings(self) -> None:
        """Remove what the last run left beside the checkout, as a check may with `../`."""
        for path in paths_in(self.folder):
            if path not in (self.root, self.state_dir):
                remove(path)

    def register_run(self) -> ProcessTree:
        """Record how to find the run's processes, in case its supervisor dies."""
        tree = ProcessTree(os.urandom(8).hex(), self.root, time.time())
        os.pwrite(self.lock, json.dumps([tree.token, tree.since]).encode(), 0)
        return tree

    def release(self, all_ended: bool = True) -> None:
        if all_ended:
            os.ftruncate(self.lock, 0)
        os.close(self.lock)


def pool_dir(common_dir: str) -> str:
    path = os.path.realpath(common_dir)
    label = os.path.basename(path.removesuffix("/.git"))
    # Build tools choke on odd characters in a path, and Docker Compose on capitals.
    label = "".join(c for c in label.lower() if c.isascii() and c.isalnum())[:24] or "repository"
    return os.path.join(host.checkouts_dir(), f"{label}-{locks.name_for(path)}")


def without_root(output: str) -> str:
    """With paths made relative, or an agent would go and edit the file in the checkout."""
    return re.sub(re.escape(host.checkouts_dir()) + r"/(\w+)-\w+/(\w+)/\1-\2/", "", output)


def claim(common_dir: str) -> Checkout:
    """The free checkout that was used last, or a new one. Its files may be in any state."""
    pool = pool_dir(common_dir)
    _make_checkouts_dir()
    os.makedirs(os.path.join(pool, "cache"), exist_ok=True)
    with suppress(FileExistsError):
        os.symlink(os.path.realpath(common_dir), os.path.join(pool, "repository"))
    # The run that this one follows may be just ending, and a new checkout needs a cold `setup`.
    deadline = time.monotonic() + _WAIT_SECS
    while folders := _folders(pool):
        for folder in sorted(folders, key=_last_used, reverse=True):
            if checkout := _acquire(folder):
                return checkout
        if time.monotonic() > deadline:
            break
        time.sleep(0.005)
    # Names are not reused: a run whose checkout was removed may still be writing to its path.
    return _acquire(os.path.join(pool, os.urandom(4).hex())) or claim(common_dir)


def recover(common_dir: str) -> None:
    """End what dead supervisors have left running in this repository's checkouts."""
    for folder in _folders(pool_dir(common_dir)):
        with suppress(OSError):
            if os.path.getsize(f"{folder}.lock") and (checkout := _acquire(folder)):
                os.close(checkout.lock)


def prune(common_dir: str, now: float) -> None:
    """Remove the host's idle and orphaned checkouts, and this repository's cache if too large."""
    for pool in paths_in(host.checkouts_dir()):
        with suppress(OSError):
            _prune(pool, now, check_size=pool == pool_dir(common_dir))
    # Version 0.1.0 kept them here.
    former = os.path.join(host.cache_dir(), "checkouts-1")
    for pool in paths_in(os.path.realpath(former)):
        with suppress(OSError):
            _prune(pool, now, abandoned=True)
    with suppress(OSError):
        os.rmdir(former)


def _prune(pool: str, now: float, check_size: bool = False, abandoned: bool = False) -> None:
    link, cache = os.path.join(pool, "repository"), os.path.join(pool, "cache")
    orphaned = abandoned or (os.path.islink(link) and not os.path.exists(link))
    too_large = check_size and _size(cache) > CACHE_BYTES
    with ExitStack() as held:
        folders = _folders(pool)
        idle = {f for f in folders if orphaned or now - _last_used(f) > IDLE_SECS}
        free = 0
        for folder in folders if too_large else idle:
            if checkout := _acquire(folder):
                held.callback(os.close, checkout.lock)
                free += 1
                if folder in idle:
                    remove(folder)
                    remove(f"{folder}.lock")
        if free == len(folders) and (idle or too_large or orphaned):
            remove(pool if orphaned else cache)


def _acquire(folder: str) -> Checkout | None:
    if (lock := locks.acquire(f"{folder}.lock")) is None:
        return None
    checkout = Checkout(folder, lock)
    if not os.fstat(lock).st_nlink:  # pruned a moment ago
        os.close(lock)
        return None
    if last_run := os.pread(lock, 256, 0):
        with suppress(ValueError, TypeError):
            token, since = json.loads(last_run)
            if not ProcessTree(token, folder, since).end():
                checkout.release(all_ended=False)
                return None
        os.ftruncate(lock, 0)
    return checkout


def _make_checkouts_dir() -> None:
    os.makedirs(folder := host.checkouts_dir(), 0o700, exist_ok=True)
    # It may be outside the cache folder. Backup programs know this file: bford.info/cachedir
    with suppress(FileExistsError), open(os.path.join(folder, "CACHEDIR.TAG"), "x") as tag:
        tag.write("Signature: 8a477f597d28d172789f06886806bc55\n")


def _folders(pool: str) -> list[str]:
    return [path.removesuffix(".lock") for path in paths_in(pool) if path.endswith(".lock")]


def _last_used(folder: str) -> float:
    with suppress(FileNotFoundError):
        return os.path.getmtime(f"{folder}.lock")
    return 0.0


def _size(folder: str) -> int:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(path).st_size for path in paths)
