"""Moves a target by compare-and-swap, along with every worktree that has it checked out."""

import contextlib
import os
import re
from collections.abc import Iterator

from sluice.git import config, index, intent, obstacles, refs, transaction, unwritable, worktrees
from sluice.git.intent import Intent
from sluice.git.landing_errors import Held as Held
from sluice.git.landing_errors import Moved as Moved
from sluice.git.obstacles import Changes, Edits, Move
from sluice.git.process import GitError
from sluice.git.recovery import recover
from sluice.git.repository import Repository
from sluice.git.worktrees import Worktree
from sluice.system import locks
from sluice.system.files import stamp

_MUTEX = "landing.mutex"
# What read-tree says when it refuses, which it does before writing anything.
_UNTOUCHED = (
    "not uptodate|would be (overwritten|removed)|would lose untracked|resolve your current"
    "|invalid path"
)


def land(repo: Repository, branch: str, old: str, new: str) -> None:
    """Raises Moved if `branch` is not at `old`, or Held with everything left as it was.

    Held is an Unwritable if paths of `new` are at fault, so that a retry cannot help.
    """
    ref = worktrees.unalias(repo, f"refs/heads/{branch}")
    with locks.wait_for(os.path.join(repo.make_state_dir(), _MUTEX)):
        recover(repo, orphans=True)
        attempt = _LandingAttempt(repo, ref, old, new)
        try:
            attempt.run()
        except (Held, GitError, OSError) as error:
            recover(repo, orphans=False)
            now = refs.resolve(repo, ref)
            if attempt.committing and now == new:  # git died, or a hook hung, after the move
                return
            if now != old:
                raise Moved(branch) from None
            for worktree in attempt.followers:
                unwritable.explain_failure(repo, worktree, attempt.changed)
            if isinstance(error, Held):
                raise
            reason = error.stderr if isinstance(error, GitError) else error
            raise Held(f"{branch} cannot be moved: {reason}") from None
        except BaseException:
            recover(repo, orphans=False)
            raise


def repair(repo: Repository) -> None:
    """Clear up after a landing that was killed. Raises Held if something is in the way of that."""
    if os.path.exists(intent.path(repo)):
        with locks.wait_for(os.path.join(repo.make_state_dir(), _MUTEX)):
            recover(repo, orphans=True)


class _LandingAttempt:
    def __init__(self, repo: Repository, ref: str, old: str, new: str) -> None:
        self.repo = repo
        mark = f"sluice.landing={os.urandom(8).hex()}"
        self.intent = Intent(ref, old, new, mark, repo.common_dir, {}, [])
        self.committing = False
        self.followers: list[Worktree] = []
        self.changed: Changes = {}

    def run(self) -> None:
        repo, (ref, old, new, *_) = self.repo, self.intent
        followers = worktrees.following(repo, ref)
        changed = obstacles.changes(repo, old, new) if followers else {}
        self.followers, self.changed = followers, changed
        for worktree in followers:
            unwritable.check_lengths(worktree, changed)
        edits = {tree: obstacles.local_edits(tree, changed) for tree in followers if changed}
        ignore_case = bool(changed) and config.is_on(config.read(repo), "core.ignorecase")

        def plan() -> list[Move]:
            return [obstacles.plan(tree, changed, edits[tree], ignore_case) for tree in edits]

        plan()  # raises Held before any lock is taken
        with self._locked(followers):
            # Check again, since a hook may have been slow.
            if worktrees.following(repo, ref) != followers:
                raise Held("a worktree switched branches during the landing")
            moves = plan()
            for move in moves:
                self._update_files(move, edits[move.worktree])
            for move in moves:
                index.install(move.worktree.git_dir)
            self.committing = True
        for worktree in followers:
            index.unlock(worktree.git_dir)
        os.unlink(intent.path(repo))

    @contextlib.contextmanager
    def _locked(self, followers: list[Worktree]) -> Iterator[None]:
        """Prepare the ref transaction, which commits as the block ends, and lock the indexes."""
        # Hooks expect a worktree's root, and a relative core.hooksPath is found only from there.
        place = followers[0] if followers else Worktree(self.repo.home(), self.repo.common_dir)
        preparing = self.intent._replace(git_dir=place.git_dir, locks=None)
        ref_locks = intent.ref_locks(self.repo, preparing)
        # A held landing is retried often, so take no lock until all of them are free.
        for lock in (*ref_locks, *(index.lock_path(worktree.git_dir) for worktree in followers)):
            index.await_release(lock)
        self._record(preparing)
        try:
            with transaction.prepared(place.root, self.intent):
                taken = {lock: found for lock in ref_locks if (found := stamp(lock))}
                self._record(self.intent._replace(locks=taken))
                for worktree in followers:
                    index.lock(worktree.git_dir)
                yield
        except transaction.Declined:
            self._record(self.intent._replace(locks={}))
            raise

    def _update_files(self, move: Move, edits: Edits) -> None:
        if edits.unedited:
            self._clear_unedited(move.worktree, edits.unedited)
        before = self.intent
        update = ("read-tree", "-m", "-u", "--no-recurse-submodules", before.old, before.new)
        for last_try in (False, True):
            self._record(before._replace(moves=[*before.moves, move]))
            try:
                index.run(move.worktree, before.mark, *update)
                return
            except GitError as error:
                if not re.search(_UNTOUCHED, error.stderr):
                    raise
                self._record(before)
                if last_try:
                    raise
            # The file may only have been touched, and not changed.
            refresh = ("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")
            index.run(move.worktree, before.mark, *refresh)

    def _clear_unedited(self, worktree: Worktree, stamps: dict[str, str | None]) -> None:
        """Git will not replace a file that it calls modified, but it writes one that is missing."""
        cleared = Move(worktree, list(stamps), stamps)
        self._record(self.intent._replace(moves=[*self.intent.moves, cleared]))
        for path, then in stamps.items():
            if stamp(file := os.path.join(worktree.root, path)) == then:
                os.unlink(file)

    def _record(self, changed: Intent) -> None:
        intent.record(self.repo, changed)
        self.intent = changed
