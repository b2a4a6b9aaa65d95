"""Copies the untracked files that the policy's `copy` names from the main worktree."""

import glob
import os
import shutil
from collections.abc import Sequence

from sluice.executors.local.prepare.snapshot import is_inside
from sluice.git import worktrees
from sluice.git.process import fields, git
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.text import one_line


def copy_in(repo: Repository, patterns: Sequence[str], root: str) -> list[str]:
    """Returns the paths that were copied. A file that the commit tracks is never replaced."""
    if not (main := worktrees.main_root(repo)):
        raise SluiceError("setup", "`copy` needs a main worktree, and this repository has none")
    paths = sorted({path for pattern in patterns for path in _files(main, pattern, root)})
    # A branch that deletes a tracked file must not get it back from the user's worktree.
    tracked = fields(git(main, "--literal-pathspecs", "ls-files", "-z", "--", *paths))
    copied = [p for p in paths if p not in tracked and not os.path.lexists(f"{root}/{p}")]
    for path in copied:
        if not is_inside(root, path):
            raise SluiceError("setup", f"`copy` cannot put {one_line(path)} under a link or a file")
        os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
        shutil.copy(f"{main}/{path}", f"{root}/{path}")
    return copied


def _files(main: str, pattern: str, root: str) -> list[str]:
    found = glob.glob(pattern, root_dir=main, include_hidden=True)
    paths = [os.path.normpath(path) for path in found if ".git" not in path.split("/")]
    if not (paths or glob.glob(pattern, root_dir=root, include_hidden=True)):
        raise SluiceError(
            "setup",
            f"`copy` names {one_line(pattern)}, which is not in {one_line(main)}; "
            "put it there, or take it out of the policy",
        )
    for path in paths:
        source = f"{main}/{path}"
        if os.path.islink(source) or not (os.path.isfile(source) and is_inside(main, path)):
            raise SluiceError(
                "setup",
                f"`copy` takes only regular files, and {one_line(source)} is not one; "
                "name the files themselves, and no link",
            )
    return paths
