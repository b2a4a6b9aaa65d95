"""Lets git into all of a repository if it would work in one of its worktrees.

Git applies `safe.directory` and `safe.bareRepository` to the folder that it is started in. Users
set those for the worktree that they work in, but sluice starts git in the git folder and in other
worktrees too. Neither setting applies to a git folder that is named outright.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from sluice.git import repository
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError

_accepted: set[str] = set()
"""Common folders. A refusal is not remembered, since the user may then change the settings."""


def variables(cwd: str, git_accepts: Callable[[str], bool]) -> dict[str, str]:
    """What names the repository at `cwd` to git. Empty where git is left to judge for itself."""
    with suppress(OSError, SluiceError):
        if not (repo := repository.at(os.path.abspath(cwd))) or _is_own_worktree(repo):
            return {}
        if repo.common_dir in _accepted or any(
            found.worktree and (_is_own_worktree(found) or git_accepts(found.worktree))
            for found in _worktrees(repo)
        ):
            _accepted.add(repo.common_dir)
            if repo.worktree:
                return {"GIT_DIR": repo.git_dir, "GIT_WORK_TREE": repo.worktree}
            # Without the second, git would take the current folder for a worktree.
            return {"GIT_DIR": repo.git_dir, "GIT_IMPLICIT_WORK_TREE": "0"}
    return {}


def _is_own_worktree(repo: Repository) -> bool:
    """Git accepts such a one whatever the settings, so it need not be asked."""
    if not repo.worktree:
        return False
    paths = (repo.worktree, os.path.join(repo.worktree, ".git"), repo.git_dir)
    return all(os.lstat(path).st_uid == os.geteuid() for path in paths)


def _worktrees(repo: Repository) -> Iterator[Repository]:
    # The current one comes first, and git may have no record of it.
    with suppress(SluiceError):
        if (current := repository.find()).common_dir == repo.common_dir:
            yield current
    if main := repo.main_worktree():
        yield Repository(repo.common_dir, repo.common_dir, main)
    for root, git_dir in repo.linked_worktrees().items():
        yield Repository(repo.common_dir, git_dir, root)
