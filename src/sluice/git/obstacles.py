"""Finds the local files that a landing would overwrite."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from sluice.git import trees, uncommitted
from sluice.git.index import FILTER_TIMEOUT
from sluice.git.landing_errors import Held
from sluice.git.process import git
from sluice.git.repository import Repository
from sluice.git.trees import SUBMODULE, TreeChange
from sluice.git.worktrees import Worktree
from sluice.model.text import listing, one_line
from sluice.system.files import stamp

Changes = Mapping[str, TreeChange]
"""By path."""
_MAX_PATHSPECS = 100  # git matches each against every file, so past this it is faster to ask all


class Edits(NamedTuple):
    """The user's edits to tracked files that a landing changes."""

    in_the_way: set[str]
    staged_alike: set[str]
    """Already staged just as they will land, as a refused `git merge` leaves them."""
    unedited: dict[str, str | None]
    """The stamp of each file that git calls modified, though it is as it was committed."""


class Move(NamedTuple):
    """What a landing will do to one worktree. It is recorded so that it can be undone."""

    worktree: Worktree
    paths: list[str]
    present: dict[str, str | None]
    """The stamp of each of `paths` that is on disk beforehand."""


def changes(repo: Repository, old: str, new: str) -> Changes:
    return {change.path: change for change in trees.changes(repo, old, new)}


def index_entries(changed: Changes) -> str:
    """The input for `git update-index -z --index-info`."""
    return "".join(f"{change.after}\t{path}\0" for path, change in changed.items())


def plan(worktree: Worktree, changed: Changes, edits: Edits, ignore_case: bool) -> Move:
    """Raises Held if local files are in the way. It starts no git, so it is cheap to repeat."""
    paths = [path for path in changed if path not in edits.staged_alike]
    fold = str.casefold if ignore_case else str
    tracked = {fold(path) for path in paths if changed[path].before}
    occupied = (file for path in paths for file in occupants(worktree.root, changed[path]))
    untracked = {file for file in occupied if fold(file) not in tracked}
    if in_the_way := sorted(edits.in_the_way | untracked):
        names = listing([one_line(path) for path in in_the_way], 5)
        raise Held(
            f"local files in {worktree.root} would be overwritten: {names}; "
            "move them away, or commit them on another branch"
        )
    present = [path for path in paths if is_file(worktree.root, path)]
    return Move(worktree, paths, stamps(worktree, present))


def stamps(worktree: Worktree, paths: Iterable[str]) -> dict[str, str | None]:
    return {path: stamp(os.path.join(worktree.root, path)) for path in paths}


def is_file(root: str, path: str) -> bool:
    """Whether a file or link is at `path`, and not merely beyond a link to some other folder."""
    return _first_file(root, path) == path


def local_edits(worktree: Worktree, changed: Changes) -> Edits:
    run = partial(git, worktree.root, env=worktree.env())
    options = ("--untracked-files=no", "--ignore-submodules=dirty")
    paths = changed if len(changed) <= _MAX_PATHSPECS else ()
    status = run("--literal-pathspecs", *uncommitted.STATUS, *options, "--", *paths)
    edited, alike, modified = set(), set(), {}
    for path, state, entry in uncommitted.parse_status(status):
        staged, unstaged = state[0], state[1]
        if state == "UU":
            edited.add(path)
        elif path not in changed:
            continue
        elif entry == changed[path].after and unstaged != "A":
            alike.add(path)
        elif staged != "." or (unstaged != "D" and not (entry and entry.startswith(SUBMODULE))):
            edited.add(path)
            if state == ".M":
                modified[path] = entry
    before = stamps(worktree, modified)  # first, so that an edit during the comparison shows
    same = uncommitted.unedited(*worktree, modified, partial(run, timeout=FILTER_TIMEOUT))
    return Edits(edited - same, alike, {path: before[path] for path in same})


def occupants(root: str, change: TreeChange) -> Iterator[str]:
    """The files that must go for the path to be written. Git overwrites ignored ones too."""
    if change.after is None:
        return
    if file := _first_file(root, change.path):
        yield file
    elif change.mode != SUBMODULE:
        for folder, folders, files in os.walk(os.path.join(root, change.path)):
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            yield from (os.path.relpath(f"{folder}/{name}", root) for name in files + links)


def _first_file(root: str, path: str) -> str | None:
    """The first step on the way to `path` that exists and is not a folder."""
    reached = ""
    for part in path.split("/"):
        reached = os.path.join(reached, part)
        try:
            if not stat.S_ISDIR(os.lstat(os.path.join(root, reached)).st_mode):
                return reached
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
                break
            raise
    return None
