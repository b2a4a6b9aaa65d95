"""Holds a worktree's index lock in a way that shows whose it is.

Git's own `index.lock` is anonymous, so one left by a killed git can never be safely removed. This
one is a symbolic link, made in one step, that keeps git out just the same. While it is held, git
works on a draft of the index, which then takes the real one's place.
"""

import contextlib
import os

from sluice.git import holds
from sluice.git.obstacles import FILTER_TIMEOUT, inside
from sluice.git.process import NO_PROMPTS, call
from sluice.git.worktrees import Worktree

_DRAFT = "sluice-index"


def lock_path(git_dir: str) -> str:
    return os.path.join(git_dir, "index.lock")


def lock(git_dir: str) -> None:
    while not _is_ours(path := lock_path(git_dir)):
        holds.await_release(path)
        with contextlib.suppress(FileExistsError):
            os.symlink(_DRAFT, path)
    _discard_draft(git_dir)
    real, draft = os.path.join(git_dir, "index"), os.path.join(git_dir, _DRAFT)
    with contextlib.suppress(FileNotFoundError), open(real, "rb") as source:
        with open(draft, "wb") as copy:
            copy.write(source.read())
        # Git trusts an entry's cached state only if the index is newer than the file.
        written = os.fstat(source.fileno())
        os.utime(draft, ns=(written.st_atime_ns, written.st_mtime_ns))
        os.chmod(draft, written.st_mode)


def run(worktree: Worktree, mark: str, *args: str, input: str = "", draft: str = _DRAFT) -> str:
    """Run git on the draft. `mark` is the setting by which `repair` knows a landing's processes."""
    env = {**NO_PROMPTS, **inside(worktree), "GIT_INDEX_FILE": f"{worktree.git_dir}/{draft}"}
    options = ("-c", mark, "-c", "checkout.workers=1", "--literal-pathspecs")
    return call(worktree.root, *options, *args, input=input, env=env, timeout=FILTER_TIMEOUT).out


def install(git_dir: str) -> None:
    os.replace(os.path.join(git_dir, _DRAFT), os.path.join(git_dir, "index"))


def unlock(git_dir: str) -> None:
    """Does nothing to a lock that is another's."""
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
