"""Keeps a committed link from leading out of the checkout.

Through one, a check would read a user's files and not the commit's, and `venv --clear` would empty
their environment. Each is pointed at a stand-in that belongs to this run.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sluice.git import worktrees
from sluice.git.checkout import CheckedOut
from sluice.git.repository import Repository
from sluice.system.files import remove

_MOST_BYTES = 64 * 1024**2


class Redirected(NamedTuple):
    committed: str
    """Where the commit has it point."""
    stand_in: str


def redirect(repo: Repository, parts: Sequence[CheckedOut], folder: str) -> dict[str, Redirected]:
    """By path from the checkout's root. `folder` is for the stand-ins."""
    remove(folder)
    root = parts[0].root
    redirected: dict[str, Redirected] = {}
    for part in parts:
        outward = []
        for link in part.links:
            path = Path(part.root, link)
            end = Path(os.path.realpath(path))
            if not (end.is_relative_to(root) or str(end) == os.devnull):
                stand_in = f"{folder}/{len(redirected)}"
                os.makedirs(folder, exist_ok=True)
                if _is_system_file(repo, end):
                    shutil.copy(end, stand_in)
                redirected[str(path.relative_to(root))] = Redirected(os.readlink(path), stand_in)
                outward.append(link)
                path.unlink()
                path.symlink_to(stand_in)
        if outward:
            part.hide(outward)
    return redirected


def _is_system_file(repo: Repository, file: Path) -> bool:
    """Such as a time zone or a program, which a fresh clone would find too."""
    own = (os.path.expanduser("~"), repo.common_dir, *worktrees.roots(repo))
    if any(file.is_relative_to(os.path.realpath(folder)) for folder in own):
        return False
    return os.access(file, os.R_OK) and file.is_file() and file.stat().st_size <= _MOST_BYTES
