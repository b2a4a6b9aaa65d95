"""Finds a worktree's uncommitted edits.

Git compares a file after converting it. So it calls a file modified, with no edit, if it was
committed against its attributes: with CRLF under `eol=lf`, or whole under a filter such as Git LFS.
"""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sluice.git.process import NO_PROMPTS, GitError, fields, git, start
from sluice.system.files import remove

STATUS = ("status", "--porcelain=v2", "-z", "--no-renames")
_FILTER_TIMEOUT = 5.0  # a smudge filter may be downloading, and only a remark depends on it


class FileStatus(NamedTuple):
    path: str
    state: str
    """Git's two letters, for the index and the worktree. Any conflict is `UU`."""
    entry: str | None = None
    """Its mode and object in the index."""


def parse_status(output: str) -> Iterator[FileStatus]:
    for line in fields(output):
        if line.startswith("1 "):
            _, state, _, _, mode, _, _, blob, path = line.split(" ", 8)
            yield FileStatus(path, state, f"{mode} {blob}" if int(mode) else None)
        elif line.startswith("u "):
            yield FileStatus(line.split(" ", 10)[-1], "UU")
        elif line.startswith("? "):
            yield FileStatus(line[2:], "??")


def start_listing(root: str) -> Callable[[], list[str]]:
    """Starts git, which is slow in a large worktree. Call the result to wait for the paths."""
    status = start(root, *STATUS, "--untracked-files=normal")

    def wait() -> list[str]:
        files = list(parse_status(os.fsdecode(status.communicate()[0])))
        same: set[str] = set()
        if modified := {file.path: file.entry for file in files if file.state == ".M"}:
            from tempfile import TemporaryDirectory

            # Not the git folder: a sandbox cannot write there, and a landing may be using it.
            with suppress(OSError), TemporaryDirectory(prefix="sluice-") as scratch:
                run = partial(git, root, env=NO_PROMPTS, timeout=_FILTER_TIMEOUT)
                same = unedited(root, scratch, modified, run)
        # A sandbox may mask files by mounting a device over them.
        return [f.path for f in files if f.path not in same and not _is_device(f"{root}/{f.path}")]

    return wait


def unedited(
    root: str, scratch: str, entries: Mapping[str, str | None], git: Callable[..., str]
) -> set[str]:
    """The files that hold their blob's bytes, or what git would write for it, with the right mode.

    `entries` gives each file's mode and blob, and `git` runs on an index that has them.
    """
    files = {path: entry for path, entry in entries.items() if entry and entry.startswith("100")}
    if not files:
        return set()
    remove(fresh := os.path.join(scratch, "sluice-unedited"))
    try:
        with suppress(GitError):  # a file that git cannot write out counts as edited
            write = ("checkout-index", "--force", f"--prefix={fresh}/", "-z", "--stdin")
            git(*write, input="\0".join(files))
        return {p for p in files if _matches(f"{root}/{p}", f"{fresh}/{p}", *files[p].split())}
    finally:
        remove(fresh)


def _matches(file: str, fresh_file: str, mode: str, blob: str) -> bool:
    try:
        found, fresh = os.lstat(file), os.lstat(fresh_file)
        # Some file systems give every file the same mode, whatever git asks for.
        expected = fresh.st_mode if fresh.st_dev == found.st_dev else int(mode, 8)
        if not stat.S_ISREG(found.st_mode) or (found.st_mode ^ expected) & stat.S_IXUSR:
            return False
        algorithm = "sha256" if len(blob) == 64 else "sha1"
        return _blob_id(file, algorithm) in (blob, _blob_id(fresh_file, algorithm))
    except OSError:
        return False


def _blob_id(path: str, algorithm: str) -> str:
    import hashlib

    with open(path, "rb") as file:
        header = hashlib.new(algorithm, b"blob %d\0" % os.fstat(file.fileno()).st_size)
        return hashlib.file_digest(file, lambda: header).hexdigest()


def _is_device(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISCHR(os.stat(path).st_mode)
