"""Finds the paths of a landing that can never be written in a worktree."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sluice.git import config, objects
from sluice.git.landing_errors import Unwritable
from sluice.git.obstacles import Changes, index_entries, occupants
from sluice.git.process import GitError, fields, git
from sluice.git.repository import Repository
from sluice.git.trees import LINK
from sluice.git.worktrees import Worktree
from sluice.model.text import listing, one_line

_PLAIN_NAME = r"(?ai)(?!\.git|\.*$)[\w.-]{1,100}"  # which git and every file system accept
# ENOENT is for a link with an empty destination. Other errors, such as a full disk, are transient.
_REFUSALS = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL, errno.ENOENT)

_FOR_GIT = "git refuses to check out {}; rename or remove it"
_FOR_DISK = "the file system refuses the name of {}, or where it links to; shorten or simplify that"
_FOR_FOLDER = (
    "{} would replace an ignored folder where the target is checked out; "
    "take it out with `git rm --cached`"
)


def check_lengths(worktree: Worktree, changed: Changes) -> None:
    """Raises Unwritable beforehand, since git would leave folders that are too deep to remove."""
    room = os.pathconf(worktree.root, "PC_PATH_MAX") - len(os.fsencode(f"{worktree.root}/"))
    added = (path for path, change in changed.items() if change.before is None)
    _refuse((path for path in added if len(os.fsencode(path)) >= room), _FOR_DISK)


def explain_failure(repo: Repository, worktree: Worktree, changed: Changes) -> None:
    """Raises Unwritable if paths are at fault. It starts git, so call it only on a failure."""
    suspects = {
        path: change
        for path, change in changed.items()
        if change.mode == LINK or (change.before is None and _odd_names(path))
    }
    with suppress(GitError, OSError):  # then the landing's own error stands
        if suspects:
            _test_names(repo, worktree, suspects)
        _refuse(_over_ignored_folders(worktree, changed), _FOR_FOLDER)


def _refuse(found: Iterable[str], reason: str) -> None:
    if paths := list(found):
        names = listing([one_line(path) for path in paths])
        raise Unwritable(paths, f"{reason.format(names)}, commit, and submit again")


def _odd_names(path: str) -> list[str]:
    return [name for name in path.split("/") if not re.fullmatch(_PLAIN_NAME, name)]


def _test_names(repo: Repository, worktree: Worktree, suspects: Changes) -> None:
    import tempfile

    # It must be on the worktree's file system, and is out of the user's sight if it can be.
    is_beside = os.stat(worktree.git_dir).st_dev == os.stat(worktree.root).st_dev
    place = worktree.git_dir if is_beside else worktree.root
    with tempfile.TemporaryDirectory(prefix="sluice-names-", dir=place) as scratch:
        # The index refuses `.git`, and every spelling that some system reads as `.git`.
        env = worktree.env(f"{scratch}/index") | config.without_hooks(repo)
        add = ("-c", "core.splitIndex=false", "update-index", "-z", "--index-info")
        git(worktree.root, *add, input=index_entries(suspects), env=env)
        listed = set(fields(git(worktree.root, "ls-files", "-z", env=env)))
        _refuse((path for path in suspects if path not in listed), _FOR_GIT)
        _refuse(_refused_by_disk(repo, suspects, scratch), _FOR_DISK)


def _refused_by_disk(repo: Repository, suspects: Changes, scratch: str) -> Iterator[str]:
    for path, change in suspects.items():
        links = [(name, "anywhere") for name in _odd_names(path)]
        if change.after and change.mode == LINK:
            text = os.fsdecode(objects.read(repo, change.after.split()[1]))
            links.append(("link", text.partition("\0")[0]))
        try:
            for name, destination in links:
                os.symlink(destination, link := os.path.join(scratch, name))
                os.unlink(link)
        except OSError as error:
            if error.errno in _REFUSALS:
                yield path


def _over_ignored_folders(worktree: Worktree, changed: Changes) -> Iterator[str]:
    for path, change in changed.items():
        untracked = [file for file in occupants(worktree.root, change) if file not in changed]
        if untracked and untracked[0].startswith(f"{path}/"):
            # A made-up name tells if the folder as a whole is ignored, even by itself like `.venv`.
            files = "".join(f"./{file}\0" for file in (f"{path}/any", *untracked))
            check = ("check-ignore", "--no-index", "-z", "--stdin")
            if git(worktree.root, *check, input=files, env=worktree.env(), ok=(0, 1)) == files:
                yield path
