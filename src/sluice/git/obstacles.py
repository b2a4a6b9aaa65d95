"""Finds the local files that a landing would overwrite."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sluice.git import unedited
from sluice.git.holds import Held
from sluice.git.process import NO_PROMPTS, call, fields, git
from sluice.git.worktrees import Worktree
from sluice.model.text import listing, one_line
from sluice.system.files import stamp

ABSENT, SUBMODULE = "000000", "160000"
FILTER_TIMEOUT = 600  # a smudge filter may be downloading
_MOST_PATHSPECS = 100  # git matches each against every file, so past this it is faster to ask all


class FileChange(NamedTuple):
    old_mode: str
    mode: str
    blob: str


class Edits(NamedTuple):
    """The user's edits to tracked files that a landing changes."""

    in_the_way: set[str]
    staged_alike: set[str]
    """Already staged just as they will land, as a refused `git merge` leaves them."""
    unedited: dict[str, str | None]
    """The stamp of each file that git calls modified, though it is as it was committed."""


class Move(NamedTuple):
    """What a landing will do to one worktree, which is what undoing it needs to know."""

    worktree: Worktree
    paths: list[str]
    present: dict[str, str | None]
    """The stamp of each of `paths` that is on disk beforehand."""


def changes(cwd: str, old: str, new: str) -> dict[str, FileChange]:
    raw = fields(git(cwd, "diff-tree", "-r", "-z", "--ignore-submodules=none", old, new, "--"))
    found = {}
    for header, path in zip(raw[::2], raw[1::2], strict=True):
        old_mode, mode, _, blob, _ = header.removeprefix(":").split()
        found[path] = FileChange(old_mode, mode, blob)
    return found


def index_entries(changed: Mapping[str, FileChange]) -> str:
    """The input for `git update-index -z --index-info`."""
    return "".join(f"{change.mode} {change.blob}\t{path}\0" for path, change in changed.items())


def plan(
    worktree: Worktree, changed: Mapping[str, FileChange], edits: Edits, ignore_case: bool
) -> Move:
    """Raises Held if local files are in the way. It starts no git, so it is cheap to repeat."""
    paths = [path for path in changed if path not in edits.staged_alike]
    spelling = str.casefold if ignore_case else str
    tracked = {spelling(path) for path in paths if changed[path].old_mode != ABSENT}
    untracked = {
        found
        for path in paths
        for found in occupants(worktree.root, path, changed[path])
        if spelling(found) not in tracked
    }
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


def inside(worktree: Worktree) -> dict[str, str]:
    return {"GIT_DIR": worktree.git_dir, "GIT_WORK_TREE": worktree.root}


def local_edits(worktree: Worktree, changed: Mapping[str, FileChange]) -> Edits:
    status = git(
        worktree.root,
        *("--literal-pathspecs", "status", "--porcelain=v2", "-z", "--untracked-files=no"),
        *("--no-renames", "--ignore-submodules=dirty", "--"),
        *(changed if len(changed) <= _MOST_PATHSPECS else ()),
        env=inside(worktree),
    )
    edited, alike, modified = set(), set(), {}
    for entry in fields(status):
        if entry.startswith("u "):
            edited.add(entry.split(" ", 10)[-1])
        elif entry.startswith("1 "):
            _, state, _, _, mode, _, _, blob, path = entry.split(" ", 8)
            staged, unstaged = state[0], state[1]
            if not (change := changed.get(path)):
                continue
            if (mode, blob) == (change.mode, change.blob) and unstaged != "A":
                alike.add(path)
            elif staged != "." or (unstaged != "D" and mode != SUBMODULE):
                edited.add(path)
                if state == ".M":
                    modified[path] = (mode, blob)

    def run(*args: str, input: str) -> str:
        env = NO_PROMPTS | inside(worktree)
        return call(worktree.root, *args, input=input, env=env, timeout=FILTER_TIMEOUT).out

    before = stamps(worktree, modified)  # first, so that an edit during the comparison shows
    same = {path: before[path] for path in unedited.among(worktree, modified, run)}
    return Edits(edited - same.keys(), alike, same)


def occupants(root: str, path: str, change: FileChange) -> Iterator[str]:
    """The files that must go for `path` to be written. Git spares no ignored one."""
    if change.mode == ABSENT:
        return
    if file := _first_file(root, path):
        yield file
    elif change.mode != SUBMODULE:
        for folder, folders, files in os.walk(os.path.join(root, path)):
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
