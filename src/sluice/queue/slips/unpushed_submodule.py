"""A pointer to a submodule commit that is only in a clone here, and would go with its worktree."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sluice.git import repository, worktrees
from sluice.git.process import NO_PROMPTS, GitError, call, git
from sluice.model.errors import SluiceError
from sluice.model.text import one_line
from sluice.queue.slips import submodules, wording
from sluice.queue.slips.model import Slip, Submitted

_TIMEOUT = 30


class _Pointer(NamedTuple):
    path: str
    commit: str
    clones: list[str]
    """The git folders that have the commit."""


def find(submitted: Submitted, suspects: list[str]) -> Slip | None:
    repo = submitted.repo
    homes, known = worktrees.git_dirs(repo), (submitted.base, submitted.tip.commit)
    for path, commit, clones in _new_pointers(homes, repo.worktree, "", submitted.commit, known):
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
    homes: Sequence[str], worktree: str | None, within: str, commit: str, known: Sequence[str]
) -> Iterator[_Pointer]:
    """Those that no `known` commit has, innermost first. `homes` are git folders with `commit`.

    A commit that no clone here has cannot be lost here, and the checks fail unless they fetch it.
    """
    if not (pointers := submodules.pointers(homes[0], commit)):
        return
    earlier = [submodules.pointers(homes[0], id) for id in known if _has(homes[0], id)]
    old_commits = {id for some in earlier for id in some.values()}
    for path, name in submodules.names(homes[0], commit).items():
        if (id := pointers.get(path)) is None or id in old_commits:
            continue
        places = [f"{home}/modules/{name}" for home in homes]
        # `git submodule add` leaves the git folder of an existing clone where it is.
        if worktree and os.path.exists(f"{worktree}/{within}{path}/.git"):
            with suppress(SluiceError):
                places.insert(0, repository.find(f"{worktree}/{within}{path}").common_dir)
        if clones := [place for place in dict.fromkeys(places) if _has(place, id)]:
            before = [some[path] for some in earlier if path in some]
            yield from _new_pointers(clones, worktree, f"{within}{path}/", id, before)
            yield _Pointer(within + path, id, clones)


def _has(git_dir: str, commit: str) -> bool:
    env = submodules.only(git_dir)
    return not call(git_dir, "cat-file", "-e", commit, env=env, ok=(0, 1, 128)).code


def _remote(clone: str) -> str | None:
    """The one that it was cloned from. A push to a fork beside it helps nobody else."""
    remotes = git(clone, "remote", env=submodules.only(clone)).split()
    return "origin" if "origin" in remotes else next(iter(remotes), None)


def _is_pushed(clone: str, commit: str) -> bool:
    if (remote := _remote(clone)) is None:
        return False
    env = submodules.only(clone) | NO_PROMPTS
    if not git(clone, "rev-list", "-1", commit, "--not", f"--remotes={remote}", "--", env=env):
        return True
    # No tracking branch has a commit that came by its id or a tag, so ask. This fetches nothing.
    ask = ("fetch", "--negotiate-only", f"--negotiation-tip={commit}", "--", remote)
    try:
        return commit in call(clone, *ask, env=env, timeout=_TIMEOUT).out
    except GitError:
        return False
