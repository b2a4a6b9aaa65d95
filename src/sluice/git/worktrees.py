"""Finds the worktrees that have a branch checked out.

It reads git's folder itself: `git worktree list` names no git folders, calls a branch that is
being rebased detached, and misplaces a worktree that has a separate git folder.
"""

import os
from typing import NamedTuple

from sluice.git import config, objects
from sluice.git.landing_errors import Held
from sluice.git.process import NO_PROMPTS, git, location
from sluice.git.repository import Repository, find, points_to, read, recorded_root

# Files that name a branch which git will come back to, though HEAD is detached meanwhile.
_DETACHED = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "git am",
}
_IN_REFTABLE = ("CHERRY_PICK_HEAD", "REVERT_HEAD")  # refs like any other there, and not files


class Worktree(NamedTuple):
    root: str
    git_dir: str

    def env(self, index: str | None = None) -> dict[str, str]:
        return NO_PROMPTS | location(self.git_dir, self.root, index)


def git_dirs(repo: Repository) -> list[str]:
    """Each worktree's own git folder, the main one first."""
    return [repo.common_dir, *repo.linked_git_dirs()]


def roots(repo: Repository) -> list[str]:
    """Every worktree that can be found."""
    found = list(repo.linked_worktrees())
    return [main, *found] if (main := main_root(repo)) else found


def holding(repo: Repository, branch: str) -> str | None:
    """The root of a worktree that has `branch` checked out; the caller's own, if that has."""
    for root in filter(None, (repo.worktree, *roots(repo))):
        if is_on(repo, find(root).git_dir, f"refs/heads/{branch}"):
            return root
    return None


def unalias(repo: Repository, ref: str) -> str:
    """The branch behind an alias, such as a `master` that was kept as a name for `main`."""
    for _ in range(5):  # git's own limit
        if not (text := read(repo.common_dir, ref)).startswith("ref: "):
            break
        ref = text.removeprefix("ref: ")
    return ref


def is_on(repo: Repository, git_dir: str, ref: str) -> bool:
    head = read(git_dir, "HEAD")
    if head == "ref: refs/heads/.invalid":  # the refs are in a reftable
        return git(git_dir, "symbolic-ref", "-q", "HEAD", ok=(0, 1)) == ref
    return head.startswith("ref: ") and unalias(repo, head.removeprefix("ref: ")) == ref


def following(repo: Repository, ref: str) -> list[Worktree]:
    """The worktrees that must move with `ref`. Raises Held if one of them cannot."""
    branch, found = ref.removeprefix("refs/heads/"), []
    for git_dir in git_dirs(repo):
        busy = [
            operation
            for name, operation in _DETACHED.items()
            if {ref, branch} & set(read(git_dir, name).split("\n"))
        ]
        if not busy and not is_on(repo, git_dir, ref):
            continue
        if not (root := _root(repo, git_dir, branch)):
            continue
        if busy := busy or _unfinished(repo, git_dir):
            raise Held(f"a {busy[0]} of {branch} is in progress in {root}; finish or abort it")
        found.append(Worktree(root, git_dir))
    return found


def _unfinished(repo: Repository, git_dir: str) -> list[str]:
    names = [name for name in _UNFINISHED if os.path.exists(f"{git_dir}/{name}")]
    if repo.has_reftable():
        names += objects.kinds(git_dir, _IN_REFTABLE)
    return [_UNFINISHED[name] for name in names]


def _root(repo: Repository, git_dir: str, branch: str) -> str | None:
    if git_dir == repo.common_dir:
        main, is_bare = main_root(repo), config.is_on(config.read(repo), "core.bare")
        if not main and not is_bare and os.path.exists(os.path.join(git_dir, "index")):
            raise Held(
                f"{branch} is checked out in the main worktree of {git_dir}, and git does not "
                'record where that is; run `git config core.worktree "$PWD"` at its root'
            )
        return main
    if points_to(root := recorded_root(git_dir), git_dir):
        return root
    # A lock is how git is told that a missing worktree, as on a removable disk, will be back.
    if os.path.exists(os.path.join(git_dir, "locked")):
        raise Held(
            f"{branch} is checked out in {root}, which is locked and missing; "
            "bring it back, or run `git worktree unlock` on it"
        )
    return None


def main_root(repo: Repository) -> str | None:
    settings = config.read(repo)
    if config.is_on(settings, "core.bare"):
        return None
    if named := settings.get("core.worktree"):
        root = os.path.realpath(os.path.join(repo.common_dir, named))
        return root if os.path.isdir(root) else None
    return repo.main_worktree()
