"""Tells the paths that lie in any worktree of one repository, however it is laid out."""

import os

from sluice.git import repository
from sluice.model.errors import SluiceError


class Worktrees:
    def __init__(self, common_dir: str) -> None:
        self._common_dir = os.path.realpath(common_dir)
        self._roots: dict[str, str | None] = {os.sep: None}

    def hold(self, path: str) -> bool:
        return self.split(path) is not None

    def split(self, path: str) -> tuple[str, str] | None:
        """The root of the worktree that holds `path`, and the rest: nothing, or from a slash on."""
        if os.path.isabs(path):
            # As written too: a virtual environment in a worktree may be a link to elsewhere.
            for form in (os.path.realpath(path), os.path.normpath(os.sep + path.strip(os.sep))):
                if root := self._root_above(form):
                    return root, form.removeprefix(root)
        return None

    def _root_above(self, folder: str) -> str | None:
        if folder not in self._roots:
            found = folder if self._is_root(folder) else self._root_above(os.path.dirname(folder))
            self._roots[folder] = found
        return self._roots[folder]

    def _is_root(self, folder: str) -> bool:
        try:
            has_git = os.path.exists(os.path.join(folder, ".git"))
            return has_git and repository.find(folder).common_dir == self._common_dir
        except (SluiceError, OSError):
            return False
