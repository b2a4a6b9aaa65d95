"""Reads a commit's submodule pointers, and what its .gitmodules says of them."""

import re

from sluice.git.process import call, git
from sluice.git.trees import SUBMODULE


def pointers(git_dir: str, commit: str) -> dict[str, str]:
    """The commit that each path points to."""
    listed = git(git_dir, "ls-tree", "-r", "-d", "-z", commit, env=only(git_dir))
    return {
        p: id for id, p in re.findall(rf"\x00{SUBMODULE} commit (\w+)\t([^\0]*)", f"\0{listed}")
    }


def names(git_dir: str, commit: str) -> dict[str, str]:
    """The name of each listed path. A file that is missing or that git cannot parse lists none."""
    read = ("config", "-z", f"--blob={commit}:.gitmodules", "--get-regexp", r"^submodule\.")
    said = call(git_dir, *read, env=only(git_dir), ok=(0, 1, 128)).out
    listed = re.findall(r"\0submodule\.([^\n]*)\.path\n([^\0]*)", f"\0{said}")
    return {path: name for name, path in listed}


def only(git_dir: str) -> dict[str, str]:
    """Keeps git from looking for a submodule's worktree, which may be gone."""
    return {"GIT_DIR": git_dir, "GIT_WORK_TREE": git_dir}
