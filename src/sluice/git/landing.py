"""Moves a target by compare-and-swap, along with every worktree that has it checked out."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from sluice.git import (
    config,
    holds,
    index,
    intent,
    obstacles,
    recovery,
    refs,
    transaction,
    worktrees,
)
from sluice.git.holds import Held, Moved
from sluice.git.intent import Intent
from sluice.git.obstacles import Move
from sluice.git.process import GitError, TimedOut
from sluice.git.repository import Repository
from sluice.git.worktrees import Worktree

__all__ = ["Held", "Moved", "land", "repair"]


def land(repo: Repository, branch: str, old: str, new: str) -> None:
    """Raises Moved if `branch` is not at `old`, or Held with everything left as it was."""
    ref = worktrees.resolve(repo, f"refs/heads/{branch}")
    with _alone(repo):
        _recover(repo, orphans=True)
        committing: list[bool] = []
        try:
            _land(repo, ref, old, new, committing)
        except (Held, GitError, OSError) as error:
            _recover(repo, orphans=False)
            now = refs.resolve(repo, ref)
            if committing and now == new:  # git died, or a hook hung, after the ref had moved
                return
            if now != old:
                raise Moved(branch) from None
            raise error if isinstance(error, Held) else Held(_reason(branch, error)) from None
        except BaseException:
            _recover(repo, orphans=False)
            raise


def repair(repo: Repository) -> None:
    """Clear up after a landing that was killed. Raises Held if something is in the way of that."""
    if os.path.exists(intent.path(repo)):
        with _alone(repo):
            _recover(repo, orphans=True)


def _land(repo: Repository, ref: str, old: str, new: str, committing: list[bool]) -> None:
    followers = worktrees.following(repo, ref)
    moves = _plan(repo, followers, old, new)
    # Hooks expect a worktree's root, and a relative core.hooksPath is found only from there.
    main = Worktree(repo.main_worktree() or repo.common_dir, repo.common_dir)
    place = followers[0] if followers else main
    plan = Intent(ref, old, new, f"sluice.landing={os.urandom(8).hex()}", place.git_dir, {}, [])
    locks = intent.ref_locks(repo, plan)
    intent.record(repo, plan)
    for worktree in followers:
        index.lock(worktree.git_dir)
    try:
        with transaction.prepared(place.root, plan):
            held = {lock: stamp for lock in locks if (stamp := intent.stamp(lock))}
            intent.record(repo, plan._replace(locks=held, moves=moves))
            if worktrees.following(repo, ref) != followers:
                raise Held("a worktree switched branches during the landing")
            for move in moves:
                _update_files(move.worktree, plan)
            for move in moves:
                index.install(move.worktree.git_dir)
            committing.append(True)
    except GitError as error:
        # Whatever language git speaks, it names the lock that it could not take.
        if theirs := [lock for lock in locks if os.path.basename(lock) in error.said]:
            raise holds.locked(theirs[0]) from None
        raise
    for worktree in followers:
        index.unlock(worktree.git_dir)
    os.unlink(intent.path(repo))


def _plan(repo: Repository, followers: list[Worktree], old: str, new: str) -> list[Move]:
    if not followers or not (changed := obstacles.changes(repo.common_dir, old, new)):
        return []
    ignore_case = config.is_on(config.read(repo), "core.ignorecase")
    return [obstacles.plan(worktree, changed, ignore_case) for worktree in followers]


def _update_files(worktree: Worktree, plan: Intent) -> None:
    update = ("read-tree", "-m", "-u", "--no-recurse-submodules", plan.old, plan.new)
    try:
        index.run(worktree, plan.mark, *update)
    except TimedOut:
        raise
    except GitError as error:
        # Git refuses, before it writes anything, a file that was touched but not changed.
        if "not uptodate" not in error.said:
            raise
        index.run(worktree, plan.mark, "update-index", "-q", "--ignore-submodules", "--refresh")
        index.run(worktree, plan.mark, *update)


def _reason(branch: str, error: Exception) -> str:
    return f"{branch} cannot be moved: {error.said if isinstance(error, GitError) else error}"


def _recover(repo: Repository, orphans: bool) -> None:
    if os.path.exists(intent.path(repo)):
        recovery.recover(repo, orphans)


@contextlib.contextmanager
def _alone(repo: Repository) -> Iterator[None]:
    with open(os.path.join(repo.make_state_dir(), "landing.mutex"), "a") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        yield
