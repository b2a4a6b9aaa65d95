"""Submodule pointers that nobody else could check out."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sluice.git import repository, worktrees
from sluice.git.process import NO_PROMPTS, GitError, call, git, location
from sluice.git.trees import SUBMODULE
from sluice.model.errors import SluiceError
from sluice.model.text import one_line
from sluice.queue.slips import wording
from sluice.queue.slips.model import Slip, Submitted

_TIMEOUT = 30


class _Pointer(NamedTuple):
    path: str
    commit: str
    clones: list[str]
    """The git folders that have the commit."""


def find_stray(submitted: Submitted) -> Slip | None:
    """A pointer that .gitmodules does not list, as `git add` makes of a nested repository."""

    def strays(commit: str) -> set[str]:
        git_dir = submitted.repo.common_dir
        return _pointers(git_dir, commit).keys() - _names(git_dir, commit)

    if not (found := strays(submitted.commit)):
        return None
    if not (paths := sorted(found - strays(submitted.base) - strays(submitted.tip.commit))):
        return None
    message = (
        f"{one_line(submitted.branch)} has a submodule pointer that .gitmodules does not list, at "
        f"{wording.names(paths)}, so `git submodule update` would fail in every clone. "
        "Take it out, which leaves its files in place, and ignore the folder."
    )
    steps = [
        ("update-index", "--force-remove", "--", *paths),
        ("commit", "-m", "Remove a stray submodule pointer"),
    ]
    return wording.with_steps(submitted, message, steps)


def find_unpushed(submitted: Submitted) -> Slip | None:
    """A pointer to a commit that is only in a local clone, and would be lost with its worktree."""
    repo = submitted.repo
    git_dirs, known = worktrees.git_dirs(repo), (submitted.base, submitted.tip.commit)
    for path, commit, clones in _new_pointers(git_dirs, repo.worktree, "", submitted.commit, known):
        if any(_is_pushed(clone, commit) for clone in clones):
            continue
        message = (
            f"{one_line(submitted.branch)} points the submodule {one_line(path)} at {commit[:10]}, "
            "which is not known to be on the submodule's remote. Nobody else could fetch it, and "
            "it would be lost with this clone of the submodule."
        )
        if (remote := _remote(clones[0])) is None:
            return Slip(f"{message} Give the submodule a remote, and push the commit there.", [])
        there = ("git", f"--git-dir={clones[0]}")
        ref = f"refs/heads/{submitted.branch}-{commit[:10]}"
        push = wording.command(*there, "push", remote, f"{commit}:{ref}")
        return Slip(f"{message} Push it first.", [push, wording.resubmit(submitted)])
    return None


def _new_pointers(
    git_dirs: Sequence[str], worktree: str | None, prefix: str, commit: str, known: Sequence[str]
) -> Iterator[_Pointer]:
    """Those that no `known` commit has, innermost first. `git_dirs` are git folders with `commit`.

    A commit that no clone here has cannot be lost here, and the checks fail unless they fetch it.
    """
    if not (pointers := _pointers(git_dirs[0], commit)):
        return
    earlier = [_pointers(git_dirs[0], id) for id in known if _has(git_dirs[0], id)]
    old_commits = {id for some in earlier for id in some.values()}
    for path, name in _names(git_dirs[0], commit).items():
        if (id := pointers.get(path)) is None or id in old_commits:
            continue
        places = [f"{git_dir}/modules/{name}" for git_dir in git_dirs]
        # `git submodule add` leaves the git folder of an existing clone where it is.
        if worktree and os.path.exists(f"{worktree}/{prefix}{path}/.git"):
            with suppress(SluiceError):
                places.insert(0, repository.find(f"{worktree}/{prefix}{path}").common_dir)
        if clones := [place for place in dict.fromkeys(places) if _has(place, id)]:
            before = [some[path] for some in earlier if path in some]
            yield from _new_pointers(clones, worktree, f"{prefix}{path}/", id, before)
            yield _Pointer(prefix + path, id, clones)


def _has(git_dir: str, commit: str) -> bool:
    return not call(git_dir, "cat-file", "-e", commit, env=location(git_dir), ok=(0, 1, 128)).code


def _remote(clone: str) -> str | None:
    """The one that it was cloned from. A push to a fork beside it helps nobody else."""
    remotes = git(clone, "remote", env=location(clone)).split()
    return "origin" if "origin" in remotes else next(iter(remotes), None)


def _is_pushed(clone: str, commit: str) -> bool:
    if (remote := _remote(clone)) is None:
        return False
    env = location(clone) | NO_PROMPTS
    if not git(clone, "rev-list", "-1", commit, "--not", f"--remotes={remote}", "--", env=env):
        return True
    # No tracking branch has a commit that came by its id or a tag, so ask. This fetches nothing.
    ask = ("fetch", "--negotiate-only", f"--negotiation-tip={commit}", "--", remote)
    try:
        return commit in call(clone, *ask, env=env, timeout=_TIMEOUT).out
    except GitError:
        return False


def _pointers(git_dir: str, commit: str) -> dict[str, str]:
    """The commit that each path points to."""
    listed = git(git_dir, "ls-tree", "-r", "-d", "-z", commit, env=location(git_dir))
    found = re.findall(rf"\x00{SUBMODULE} commit (\w+)\t([^\0]*)", f"\0{listed}")
    return {path: id for id, path in found}


def _names(git_dir: str, commit: str) -> dict[str, str]:
    """The name of each listed path. A file that is missing or that git cannot parse lists none."""
    read = ("config", "-z", f"--blob={commit}:.gitmodules", "--get-regexp", r"^submodule\.")
    output = call(git_dir, *read, env=location(git_dir), ok=(0, 1, 128)).out
    listed = re.findall(r"\0submodule\.([^\n]*)\.path\n([^\0]*)", f"\0{output}")
    return {path: name for name, path in listed}
