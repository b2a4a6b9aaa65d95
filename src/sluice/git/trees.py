"""Reads what commits hold, how they differ, and how they descend from each other."""

import io
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sluice.git import objects
from sluice.git.process import GitError, call, fields, git, terminated
from sluice.git.repository import Repository

PATCH_OPTIONS = ("--patch", "--unified=0", "--full-index", "--no-renames")
EXECUTABLE, LINK, SUBMODULE = "100755", "120000", "160000"
"""Modes, with which an entry starts."""


class TreeChange(NamedTuple):
    """One path. Each side is a mode and an object, or None where the path is absent."""

    path: str
    before: str | None
    after: str | None

    @property
    def mode(self) -> str | None:
        """After the change."""
        return self.after and self.after.partition(" ")[0]

    @property
    def may_hold_files(self) -> bool:
        return may_hold_files(self.before) or may_hold_files(self.after)


class LogEntry(NamedTuple):
    id: str
    author_date: int
    message: str
    paths: frozenset[str]


def changes(repo: Repository, old: str, new: str) -> list[TreeChange]:
    """A rename counts as a deletion and an addition."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    raw = fields(git(repo.common_dir, "diff-tree", *options, old, new, "--"))
    found = []
    for summary, path in zip(raw[::2], raw[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = summary[1:].split(" ")
        before = None if status == "A" else f"{old_mode} {old_id}"
        found.append(TreeChange(path, before, None if status == "D" else f"{new_mode} {new_id}"))
    return found


def entries(repo: Repository, commit: str) -> dict[str, str]:
    """The mode and object of every path, in the form of one side of a `TreeChange`."""
    found = {}
    for line in fields(git(repo.common_dir, "ls-tree", "-r", "-z", commit)):
        summary, _, path = line.partition("\t")
        mode, _, object_id = summary.split(" ")
        found[path] = f"{mode} {object_id}"
    return found


def link_targets(repo: Repository, tree: Mapping[str, str]) -> set[str]:
    """Where the links among a commit's `entries` lead, from the root."""
    links = {path: entry.split()[1] for path, entry in tree.items() if entry.startswith(LINK)}
    if not links:
        return set()
    batch = call(repo.common_dir, "cat-file", "--batch", input=terminated(links.values()))
    output = io.BytesIO(os.fsencode(batch.out))
    found = set()
    for path in links:
        size = int(output.readline().split()[2])
        target = os.fsdecode(output.read(size + 1)[:size])
        found.add(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
    return {target for target in found if not posixpath.isabs(target)}


def may_hold_files(entry: str | None) -> bool:
    """A submodule or a link is one path to git, but a check can read other files through it."""
    return entry is not None and entry.startswith((LINK, SUBMODULE))


def diff_id(repo: Repository, old: str, new: str, paths: Iterable[str] = ()) -> str:
    """The same for two diffs that change the same lines, wherever in their files those lie."""
    options = ("-r", *PATCH_OPTIONS, "--ignore-submodules=none")
    diff = ("--literal-pathspecs", "diff-tree", *options, old, new, "--", *paths)
    return patch_id(git(repo.common_dir, *diff))


def patch_id(patch: str) -> str:
    """Hashes what git prints under PATCH_OPTIONS."""
    import hashlib  # views use this module, and never need it

    # Unlike `git patch-id`, this tells changes of white space apart. A binary file keeps its ids.
    lines = re.sub(r"(?m)^(@@ .*|index .*(?=\n--- ))", "", patch)
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


def tree_of(repo: Repository, commit: str) -> str:
    if (tree := objects.find(repo, f"{commit}^{{tree}}")) is None:
        raise GitError("cat-file", f"the commit {commit} cannot be read")
    return tree.id


def exists(repo: Repository, commit: str) -> bool:
    return bool(existing(repo, [commit]))


def existing(repo: Repository, commits: Iterable[str]) -> set[str]:
    return set(objects.kinds(repo.common_dir, commits))


def merge_base(repo: Repository, one: str, *others: str) -> str | None:
    return git(repo.common_dir, "merge-base", one, *others, ok=(0, 1)) or None


def contains(repo: Repository, tip: str, commit: str) -> bool:
    """False also if `commit` is not in this clone, as then `tip` cannot descend from it."""
    return tip == commit or (exists(repo, commit) and merge_base(repo, tip, commit) == commit)


def rev_list(
    repo: Repository, commits: Iterable[str], excluded: Iterable[str], *options: str
) -> list[str]:
    """A line for each of `commits` and their ancestors that none of `excluded` has."""
    revisions = terminated([*commits, *(f"^{each}" for each in excluded)])
    command = ("rev-list", *options, "--no-commit-header", "--stdin")
    return call(repo.common_dir, *command, input=revisions).out.split("\n")[:-1]


def beyond(repo: Repository, commits: Iterable[str], others: Iterable[str]) -> list[str]:
    """Like `rev_list`, but skips commits that have been pruned."""
    return rev_list(repo, commits, others, "--ignore-missing")


def non_merges(repo: Repository, commit: str, others: Iterable[str]) -> list[str]:
    """Those beyond `others` that are not merges, oldest first."""
    options = ("--ignore-missing", "--no-merges", "--topo-order", "--reverse")
    return rev_list(repo, [commit], others, *options)


def log(repo: Repository, tip: str, since: str) -> Iterator[LogEntry]:
    """The commits that `since` lacks, newest first, without merges and empty ones."""
    listed = terminated(rev_list(repo, [tip], [since], "--topo-order", "--no-merges"))
    options = ("--stdin", "-r", "-z", "--name-only", "--no-renames", "--format=%x00%H %at %B")
    changes = git(repo.common_dir, "diff-tree", *options, input=listed) if listed else ""
    for entry in f"\0{changes}".split("\0\0")[1:]:
        header, _, paths = entry.partition("\0\n")
        id, date, message = header.split(" ", 2)
        yield LogEntry(id, int(date or 0), message, frozenset(filter(None, paths.split("\0"))))


def own_commits(repo: Repository, commit: str, tip: str) -> dict[str, tuple[str, ...]]:
    """All that `commit` has and `tip` lacks, newest first, each with its parents."""
    rows = map(str.split, rev_list(repo, [commit], [tip], "--parents", "--topo-order"))
    return {id: tuple(parents) for id, *parents in rows}


def trailer(repo: Repository, key: str, commit: str) -> list[str]:
    lines = rev_list(repo, [commit], (), "-1", f"--format=%(trailers:key={key},valueonly)")
    return " ".join(lines).split()


def trailers(repo: Repository, key: str, since: str, tip: str, paths: Iterable[str]) -> list[str]:
    """The values of `key` in the target's own commits that changed `paths` and `since` lacks."""
    # Limited by paths, rev-list drops a merge whose tree is its second parent's, so ask diff-tree.
    layout = f"--format=%H %P%x09%(trailers:key={key},valueonly,separator=%x20)"
    values = {}
    for line in rev_list(repo, [tip], [since], "--first-parent", "--max-count=200", layout):
        commit_and_parents, _, value = line.partition("\t")
        if value:
            values[" ".join(commit_and_parents.split()[:2])] = value
    diff = ("--literal-pathspecs", "diff-tree", "--stdin", "-r", "--no-patch", "--", *paths)
    changed = set(git(repo.common_dir, *diff, input=terminated(values)).split())
    return [value for pair, value in values.items() if pair.partition(" ")[0] in changed]
