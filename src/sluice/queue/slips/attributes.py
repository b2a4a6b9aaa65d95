"""Reads a git attribute as a commit sets it, whatever any worktree holds."""

import os
import tempfile
from collections.abc import Iterable

from sluice.git.process import fields, git
from sluice.git.repository import Repository

_PLAIN_INDEX = (
    *("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
)


def read(repo: Repository, commit: str, name: str, paths: Iterable[str]) -> dict[str, str]:
    """Each path's value, or `set`, `unset` or `unspecified`."""
    asked = "".join(f"{path}\0" for path in paths)
    # Before 2.40 check-attr has no --source, so the commit goes through an index of its own.
    with tempfile.TemporaryDirectory(dir=repo.make_state_dir(), prefix="attributes-") as folder:
        place = {"GIT_DIR": repo.common_dir, "GIT_WORK_TREE": folder}
        env = {**place, "GIT_INDEX_FILE": f"{folder}/index"}
        git(folder, *_PLAIN_INDEX, "read-tree", commit, env=env)
        check = ("check-attr", "--cached", "-z", "--stdin", name)
        said = fields(git(folder, *_PLAIN_INDEX, *check, input=asked, env=env))
    return dict(zip(said[::3], said[2::3], strict=True))
