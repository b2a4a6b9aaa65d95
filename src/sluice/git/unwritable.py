"""Finds the paths of a landing that a worktree could never take."""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from sluice.git import config
from sluice.git.holds import Unwritable
from sluice.git.obstacles import ABSENT, FileChange, index_entries, inside, occupants
from sluice.git.process import GitError, call, fields, git
from sluice.git.repository import Repository
from sluice.git.worktrees import Worktree
from sluice.model.text import listing, one_line

_LINK = "120000"
_PLAIN_NAME = r"(?ai)(?!\.git|\.*$)[\w.-]{1,100}"  # which git and every file system take
# The last is for a link with an empty destination. Other errors, such as a full disk, may pass.
_REFUSALS = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL, errno.ENOENT)

_FOR_GIT = "git refuses to check out {}; rename or remove it"
_FOR_DISK = "the file system refuses the name of {}, or where it links to; shorten or simplify that"
_FOR_FOLDER = (
    "{} would replace an ignored folder where the target is checked out; "
    "take it out with `git rm --cached`"
)


def check_lengths(worktree: Worktree, changed: Mapping[str, FileChange]) -> None:
    """Raises Unwritable beforehand, since git would leave folders that are too deep to remove."""
    room = os.pathconf(worktree.root, "PC_PATH_MAX") - len(os.fsencode(f"{worktree.root}/"))
    added = (path for path, change in changed.items() if change.old_mode == ABSENT)
    _refuse((path for path in added if len(os.fsencode(path)) >= room), _FOR_DISK)


def explain_failure(
    repo: Repository, worktree: Worktree, changed: Mapping[str, FileChange]
) -> None:
    """Raises Unwritable if paths are at fault. It starts git, so a sound landing goes without."""
    doubtful = {
        path: change
        for path, change in changed.items()
        if change.mode == _LINK or (change.old_mode == ABSENT and _odd_names(path))
    }
    with suppress(GitError, OSError):  # then the landing's own error stands
        if doubtful:
            _try_out(repo, worktree, doubtful)
        _refuse(_over_ignored_folders(worktree, changed), _FOR_FOLDER)


def _refuse(found: Iterable[str], reason: str) -> None:
    if paths := list(found):
        names = listing([one_line(path) for path in paths])
        raise Unwritable(paths, f"{reason.format(names)}, commit, and submit again")


def _odd_names(path: str) -> list[str]:
    return [name for name in path.split("/") if not re.fullmatch(_PLAIN_NAME, name)]


def _try_out(repo: Repository, worktree: Worktree, doubtful: Mapping[str, FileChange]) -> None:
    import tempfile

    # It must be on the worktree's file system, and is out of the user's sight if it can be.
    is_beside = os.stat(worktree.git_dir).st_dev == os.stat(worktree.root).st_dev
    place = worktree.git_dir if is_beside else worktree.root
    with tempfile.TemporaryDirectory(prefix="sluice-names-", dir=place) as scratch:
        # No index takes a name such as `.git`, in any spelling that some system reads as that.
        env = inside(worktree) | config.without_hooks(repo) | {"GIT_INDEX_FILE": f"{scratch}/index"}
        add = ("-c", "core.splitIndex=false", "update-index", "-z", "--index-info")
        git(worktree.root, *add, input=index_entries(doubtful), env=env)
        listed = set(fields(git(worktree.root, "ls-files", "-z", env=env)))
        _refuse((path for path in doubtful if path not in listed), _FOR_GIT)
        _refuse(_refused_by_file_system(repo, doubtful, scratch), _FOR_DISK)


def _refused_by_file_system(
    repo: Repository, doubtful: Mapping[str, FileChange], scratch: str
) -> Iterator[str]:
    for path, change in doubtful.items():
        links = [(name, "anywhere") for name in _odd_names(path)]
        if change.mode == _LINK:
            text = call(repo.common_dir, "cat-file", "blob", change.blob).out
            links.append(("link", text.partition("\0")[0]))
        try:
            for name, destination in links:
                os.symlink(destination, link := os.path.join(scratch, name))
                os.unlink(link)
        except OSError as error:
            if error.errno in _REFUSALS:
                yield path


def _over_ignored_folders(worktree: Worktree, changed: Mapping[str, FileChange]) -> Iterator[str]:
    for path, change in changed.items():
        untracked = [file for file in occupants(worktree.root, path, change) if file not in changed]
        if untracked and untracked[0].startswith(f"{path}/"):
            # A made-up name tells if the folder as a whole is ignored, even by itself like `.venv`.
            asked = "".join(f"./{file}\0" for file in (f"{path}/any", *untracked))
            ask = ("check-ignore", "--no-index", "-z", "--stdin")
            if call(worktree.root, *ask, input=asked, env=inside(worktree), ok=(0, 1)).out == asked:
                yield path
