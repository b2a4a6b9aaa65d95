"""Finds the repository around a folder.

Hooks do this on every turn of every agent, so it follows gitrepository-layout(5) by hand:
starting git would take a third of their time.
"""

import os
from typing import NamedTuple

from sluice.model.errors import SluiceError


class Repository(NamedTuple):
    common_dir: str
    """The git folder that all worktrees share. Run git here when no worktree is meant."""
    git_dir: str
    worktree: str | None
    """The root of the worktree that the search began in; None in a bare repository."""

    @property
    def state_dir(self) -> str:
        return os.path.join(self.common_dir, "sluice")

    @classmethod
    def whole(cls, common_dir: str) -> "Repository":
        """The repository as a whole, seen from none of its worktrees."""
        return cls(common_dir, common_dir, None)

    def run_dir(self, run: int) -> str:
        return os.path.join(self.state_dir, "runs", str(run))

    def make_state_dir(self) -> str:
        """Create the state folder, open only to those who can write the repository."""
        if not os.path.isdir(self.state_dir):
            shared = os.stat(self.common_dir).st_mode
            mode = 0o700 | (0o2070 if shared & 0o020 else 0) | (0o007 if shared & 0o002 else 0)
            os.makedirs(self.state_dir, 0o700, exist_ok=True)
            os.chmod(self.state_dir, mode)
        # After `git init --separate-git-dir`, git keeps no record of where the worktree is.
        main = self.worktree if self.git_dir == self.common_dir else None
        if main and main != self.main_worktree():
            from sluice.system.files import write_atomically  # hooks seldom need it

            write_atomically(os.path.join(self.state_dir, "main-worktree"), os.fsencode(main))
        return self.state_dir

    def main_worktree(self) -> str | None:
        """The folder whose `.git` is the common folder or points to it, if one is known."""
        pointer = os.path.join(self.state_dir, "main-worktree")
        noted = [_follow(pointer)] if os.path.isfile(pointer) else []
        for folder in (os.path.dirname(self.common_dir), *noted):
            if points_to(folder, self.common_dir):
                return os.path.realpath(folder)
        return None

    def home(self) -> str:
        """Where git must run for hooks, and for relative paths in its settings, to work."""
        return self.main_worktree() or self.common_dir

    def has_reftable(self) -> bool:
        return os.path.isdir(os.path.join(self.common_dir, "reftable"))

    def linked_git_dirs(self) -> list[str]:
        linked = os.path.join(self.common_dir, "worktrees")
        names = sorted(os.listdir(linked)) if os.path.isdir(linked) else []
        return [os.path.join(linked, name) for name in names]

    def linked_worktrees(self) -> dict[str, str]:
        """The git folder of each root that is still where git recorded it."""
        recorded = {recorded_root(git_dir): git_dir for git_dir in self.linked_git_dirs()}
        return {root: git_dir for root, git_dir in recorded.items() if points_to(root, git_dir)}


def recorded_root(git_dir: str) -> str:
    return os.path.dirname(os.path.normpath(os.path.join(git_dir, read(git_dir, "gitdir"))))


def read(folder: str, name: str) -> str:
    """One of git's small files; empty if it is not there."""
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def points_to(worktree: str, git_dir: str) -> bool:
    path = os.path.join(worktree, ".git")
    found = _follow(path, "gitdir: ") if os.path.isfile(path) else os.path.realpath(path)
    return found == os.path.realpath(git_dir)


def find(start: str = ".") -> Repository:
    try:
        start = folder = os.path.realpath(start)
    except FileNotFoundError:
        raise SluiceError("not-a-repository", "the current folder has been removed") from None
    while True:
        if found := at(folder):
            return found
        if folder == (folder := os.path.dirname(folder)):
            message = f"{start} is not in a git repository; go to one, or create one"
            raise SluiceError("not-a-repository", message, ["git init"])


def at(folder: str) -> Repository | None:
    """The repository whose worktree root or git folder is exactly `folder`."""
    return _at(os.path.join(folder, ".git"), folder) or _at(folder, None)


def _at(git_dir: str, worktree: str | None) -> Repository | None:
    if worktree and os.path.isfile(git_dir):
        git_dir = _follow(git_dir, "gitdir: ")
        if not os.path.isdir(git_dir):
            message = f"the worktree {worktree} points to {git_dir}, which is gone"
            raise SluiceError("not-a-repository", message, ["git worktree repair"])
    if not os.path.isfile(os.path.join(git_dir, "HEAD")):
        return None
    pointer = os.path.join(git_dir, "commondir")
    common_dir = _follow(pointer) if os.path.isfile(pointer) else os.path.realpath(git_dir)
    if not os.path.isdir(os.path.join(common_dir, "objects")):
        return None
    return Repository(common_dir, git_dir, worktree)


def _follow(pointer: str, prefix: str = "") -> str:
    folder, name = os.path.split(pointer)
    return os.path.realpath(os.path.join(folder, read(folder, name).removeprefix(prefix)))
