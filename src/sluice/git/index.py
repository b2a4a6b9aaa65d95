"""Holds a worktree's index lock in a way that shows whose it is.

Git's own `index.lock` is anonymous, so one left by a killed git can never be safely removed. This
one is a symbolic link, made in one step, that keeps git out just the same. While it is held, git
works on a draft of the index, which then takes the real one's place.
"""

import contextlib
import os
import time

from sluice.git.landing_errors import Held
from sluice.git.process import call
from sluice.git.worktrees import Worktree
from sluice.system.files import copy_with_times

FILTER_TIMEOUT = 600  # a smudge filter may be downloading
_DRAFT = "sluice-index"


def await_release(lock: str) -> None:
    """Editors run git all the time, and it holds a lock for a moment. Raises Held after that."""
    deadline = time.monotonic() + 0.5
    while os.path.lexists(lock):
        if time.monotonic() > deadline:
            raise Held(f"the lock {lock} is in the way; if no git command is running, remove it")
        time.sleep(0.02)


def lock_path(git_dir: str) -> str:
    return os.path.join(git_dir, "index.lock")


def lock(git_dir: str) -> None:
    while not _is_ours(path := lock_path(git_dir)):
        await_release(path)
        with contextlib.suppress(FileExistsError):
            os.symlink(_DRAFT, path)
    _discard_draft(git_dir)
    # Git trusts an entry's cached state only if the index is newer than the file.
    with contextlib.suppress(FileNotFoundError):
        copy_with_times(os.path.join(git_dir, "index"), os.path.join(git_dir, _DRAFT))


def run(worktree: Worktree, mark: str, *args: str, input: str = "", draft: str = _DRAFT) -> str:
    """Run git on the draft. `mark` is the setting by which `repair` finds a landing's processes."""
    env = worktree.env(f"{worktree.git_dir}/{draft}")
    options = ("-c", mark, "-c", "checkout.workers=1", "--literal-pathspecs")
    return call(worktree.root, *options, *args, input=input, env=env, timeout=FILTER_TIMEOUT).out


def install(git_dir: str) -> None:
    os.replace(os.path.join(git_dir, _DRAFT), os.path.join(git_dir, "index"))


def unlock(git_dir: str) -> None:
    """Leaves another process's lock alone."""
    if os.path.isdir(git_dir):
        _discard_draft(git_dir)
        if _is_ours(path := lock_path(git_dir)):
            os.unlink(path)


def _is_ours(path: str) -> bool:
    try:
        return os.readlink(path) == _DRAFT
    except OSError:
        return False


def _discard_draft(git_dir: str) -> None:
    for name in os.listdir(git_dir):
        if name.startswith(_DRAFT):
            os.unlink(os.path.join(git_dir, name))
