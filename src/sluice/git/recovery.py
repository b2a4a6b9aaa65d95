"""Clears up after a landing that was interrupted.

The ref moves last. So if it has moved, only locks are left; if not, the files are put back. A file
is touched only when it holds just what the landing wrote, so an edit made since is kept.
"""

import contextlib
import os
import time

from sluice.git import index, intent, refs, uncommitted, worktrees
from sluice.git.intent import Intent
from sluice.git.landing_errors import Held
from sluice.git.obstacles import Changes, Move, changes, index_entries, is_file
from sluice.git.process import GitError, fields, is_ancestor
from sluice.git.repository import Repository, read
from sluice.git.trees import SUBMODULE
from sluice.system.files import stamp

GRACE = 3.0  # for an orphaned git to finish by itself
_BLOCK = 512  # a write that is killed, or that fills the disk, ends on a multiple of this


def recover(repo: Repository, orphans: bool) -> None:
    """`orphans` says that the landing was another process's, whose gits may have outlived it."""
    if not os.path.exists(intent.path(repo)):
        return
    landing = intent.load(repo)
    if landing and orphans:
        _end_processes(landing.mark)
    try:
        if landing:
            _remove_ref_locks(repo, landing)
            _undo(repo, landing)
    finally:
        for git_dir in worktrees.git_dirs(repo):
            index.unlock(git_dir)
    os.unlink(intent.path(repo))


def _end_processes(mark: str) -> None:
    import psutil

    from sluice.system.processes import signal_group, terminate

    def marked() -> list[int]:
        found = []
        for process in psutil.process_iter():
            # On macOS, psutil raises the last two for some processes that it cannot read.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                if mark in process.cmdline():
                    found.append(process.pid)
        return found

    def wait(seconds: float) -> list[int]:
        deadline = time.monotonic() + seconds
        while (left := marked()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return left

    def send(number: int) -> None:
        for pid in marked():
            signal_group(pid, number)  # each leads a session of its own

    if wait(GRACE):
        terminate(send, wait)
        if left := marked():
            raise Held(f"process {left[0]}, a git left by an earlier landing, will not end")


def _remove_ref_locks(repo: Repository, landing: Intent) -> None:
    ours = dict(landing.locks or {})
    branch_lock, *others = intent.ref_locks(repo, landing)
    if landing.locks is None and read("/", branch_lock) == landing.new:
        # Killed while preparing. The branch's lock names our commit, and git takes HEAD's lock
        # straight after it, so one from that same instant is ours too.
        taken = os.lstat(branch_lock).st_mtime
        for lock in (*others, branch_lock):
            if (found := stamp(lock)) and 0 <= os.lstat(lock).st_mtime - taken <= 1:
                ours[lock] = found
    for lock, then in ours.items():
        if stamp(lock) == then:
            os.unlink(lock)


def _undo(repo: Repository, landing: Intent) -> None:
    now = refs.resolve(repo, landing.ref)
    if not landing.moves or now is None or now == landing.new:
        return
    if now != landing.old and is_ancestor(repo.common_dir, landing.new, now):
        return
    changed = changes(repo, now, landing.new)
    for move in reversed(landing.moves):
        root, git_dir = move.worktree
        if not os.path.isdir(root) or not worktrees.is_on(repo, git_dir, landing.ref):
            continue
        index.lock(git_dir)
        try:
            written = {path: changed[path] for path in move.paths if path in changed}
            _restore_files(move, written, now, landing)
        except GitError as error:
            raise Held(f"cannot undo an unfinished landing in {root}: {error.stderr}") from None


def _restore_files(move: Move, written: Changes, now: str, landing: Intent) -> None:
    worktree, mark = move.worktree, landing.mark
    for path in _untouched_since(move, mark, written):
        os.unlink(os.path.join(worktree.root, path))
    for path, change in written.items():
        if change.before is None or change.mode == SUBMODULE:
            _remove_empty_folders(worktree.root, path)

    compare = ("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none")
    others = set(fields(index.run(worktree, mark, *compare, landing.new, "--")))
    if staged := [path for path in written if path not in others]:
        reset = ("reset", "-q", now, "--pathspec-from-file=-", "--pathspec-file-nul")
        index.run(worktree, mark, *reset, input="\0".join(staged))

    indexed = set(fields(index.run(worktree, mark, "ls-files", "-z")))
    gone = [path for path in move.present if path in indexed and _is_free(worktree.root, path)]
    index.run(worktree, mark, "checkout-index", "-u", "-z", "--stdin", input="\0".join(gone))
    index.install(worktree.git_dir)


def _untouched_since(move: Move, mark: str, written: Changes) -> list[str]:
    """The files that hold what the landing wrote, or the start of it."""
    worktree = move.worktree
    files = {
        path: change
        for path, change in written.items()
        if change.mode not in (None, SUBMODULE)
        and is_file(worktree.root, path)
        and stamp(os.path.join(worktree.root, path)) != move.present.get(path)
    }

    def probe(*args: str, input: str = "") -> str:
        return index.run(worktree, mark, *args, input=input, draft="sluice-index-probe")

    def is_truncated(path: str) -> bool:
        full_path = os.path.join(worktree.root, path)
        if os.path.islink(full_path) or os.path.getsize(full_path) % _BLOCK:
            return False
        with open(full_path, "rb") as file:
            if not (content := file.read()):
                return True
        whole = probe("cat-file", "--filters", f":0:{path}")
        return os.fsencode(whole).startswith(content)

    probe("update-index", "-z", "--index-info", input=index_entries(files))
    probe("update-index", "-q", "--refresh")
    modified = fields(probe("diff-files", "--name-only", "-z"))
    entries = {path: files[path].after for path in modified}
    different = entries.keys() - uncommitted.unedited(*worktree, entries, probe)
    return [path for path in files if path not in different or is_truncated(path)]


def _remove_empty_folders(root: str, path: str) -> None:
    while path:
        full_path = os.path.join(root, path)
        if os.path.realpath(full_path) == os.path.join(os.path.realpath(root), path):
            with contextlib.suppress(OSError):
                os.rmdir(full_path)
        path = os.path.dirname(path)


def _is_free(root: str, path: str) -> bool:
    if os.path.lexists(os.path.join(root, path)):
        return False
    while path := os.path.dirname(path):
        if is_file(root, path):
            return False
    return True
