"""Finds the files that git calls modified, though they hold just what was committed.

Git compares a file after converting it. So a file differs from the start if it was committed
against its attributes: with CRLF under `eol=lf`, or whole under a filter such as Git LFS.
"""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress

from sluice.git.process import GitError
from sluice.git.worktrees import Worktree
from sluice.system.files import remove


def among(
    worktree: Worktree, entries: Mapping[str, tuple[str, str]], git: Callable[..., str]
) -> list[str]:
    """Those that hold their blob's bytes, or what git would write for it, with the right mode.

    `entries` gives each file's mode and blob, and `git` runs on an index that has them.
    """
    files = [path for path, (mode, _) in entries.items() if mode.startswith("100")]
    if not files:
        return []
    remove(scratch := os.path.join(worktree.git_dir, "sluice-unedited"))
    try:
        with suppress(GitError):  # a file that git cannot write out counts as edited
            write = ("checkout-index", "--force", f"--prefix={scratch}/", "-z", "--stdin")
            git(*write, input="\0".join(files))
        return [
            path
            for path in files
            if _matches(f"{worktree.root}/{path}", f"{scratch}/{path}", *entries[path])
        ]
    finally:
        remove(scratch)


def _matches(file: str, fresh_file: str, mode: str, blob: str) -> bool:
    try:
        found, fresh = os.lstat(file), os.lstat(fresh_file)
        # Some file systems give every file the same mode, whatever git asks for.
        like = fresh.st_mode if fresh.st_dev == found.st_dev else int(mode, 8)
        if not stat.S_ISREG(found.st_mode) or (found.st_mode ^ like) & stat.S_IXUSR:
            return False
        return _blob_id(file, blob) in (blob, _blob_id(fresh_file, blob))
    except OSError:
        return False


def _blob_id(path: str, like: str) -> str:
    """The name that git would give these very bytes, in the same hash as `like`."""
    import hashlib

    with open(path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        begun = hashlib.new("sha256" if len(like) == 64 else "sha1", header)
        return hashlib.file_digest(file, lambda: begun).hexdigest()
