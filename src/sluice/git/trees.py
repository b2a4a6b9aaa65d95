"""Reads what commits hold and how they differ."""

import io
import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from sluice.git import objects
from sluice.git.process import NO_PROMPTS, GitError, call, fields, git, start
from sluice.git.repository import Repository

PATCH_OPTIONS = ("--patch", "--unified=0", "--full-index", "--no-renames")
EXECUTABLE, LINK, SUBMODULE = "100755", "120000", "160000"
"""Modes, with which an entry starts."""
_FILTER_PATIENCE = 5.0  # a smudge filter may be downloading, and only a remark depends on it


class TreeChange(NamedTuple):
    """One path. Each side is a mode and an object, or None where the path is absent."""

    path: str
    before: str | None
    after: str | None

    @property
    def may_hold_files(self) -> bool:
        return may_hold_files(self.before) or may_hold_files(self.after)


class Logged(NamedTuple):
    id: str
    written: int
    """Its author's date."""
    message: str
    paths: frozenset[str]


def blob_at(repo: Repository, commit: str, path: str) -> objects.GitObject | None:
    """Raises GitError if the commit itself is missing."""
    found = objects.find(repo, f"{tree_of(repo, commit)}:{path}")
    return found if found and found.kind == "blob" else None


def changes(repo: Repository, old: str, new: str) -> list[TreeChange]:
    """A rename is its two sides."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = git(repo.common_dir, "diff-tree", *options, old, new).split("\0")[:-1]
    found = []
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = summary[1:].split(" ")
        before = None if status == "A" else f"{old_mode} {old_id}"
        found.append(TreeChange(path, before, None if status == "D" else f"{new_mode} {new_id}"))
    return found


def entries(repo: Repository, commit: str) -> dict[str, str]:
    """The mode and object of every path, in the form of one side of a `Change`."""
    found = {}
    for line in git(repo.common_dir, "ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        summary, _, path = line.partition("\t")
        mode, _, object_id = summary.split(" ")
        found[path] = f"{mode} {object_id}"
    return found


def link_targets(repo: Repository, tree: Mapping[str, str]) -> set[str]:
    """Where the links among a commit's `entries` lead, from the root."""
    links = {path: entry.split()[1] for path, entry in tree.items() if entry.startswith(LINK)}
    if not links:
        return set()
    asked = "".join(f"{blob}\n" for blob in links.values())
    said = io.BytesIO(os.fsencode(call(repo.common_dir, "cat-file", "--batch", input=asked).out))
    found = set()
    for path in links:
        size = int(said.readline().split()[2])
        target = os.fsdecode(said.read(size + 1)[:size])
        found.add(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
    return {target for target in found if not posixpath.isabs(target)}


def may_hold_files(entry: str | None) -> bool:
    """A submodule or a link is one path to git, but a check can read other files through it."""
    return entry is not None and entry.startswith((LINK, SUBMODULE))


def diff_id(repo: Repository, old: str, new: str, paths: Iterable[str] = ()) -> str:
    """The same for two diffs that change the same lines, wherever in their files those lie."""
    options = ("-r", *PATCH_OPTIONS, "--ignore-submodules=none")
    asked = ("--literal-pathspecs", "diff-tree", *options, old, new, "--", *paths)
    return patch_id(git(repo.common_dir, *asked))


def patch_id(patch: str) -> str:
    """Of what git prints under PATCH_OPTIONS."""
    import hashlib  # views use this module, and never need it

    # Unlike `git patch-id`, this tells changes of white space apart. A binary file keeps its ids.
    lines = re.sub(r"(?m)^(@@ .*|index .*(?=\n--- ))", "", patch)
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


def merge_base(repo: Repository, one: str, other: str) -> str | None:
    return call(repo.common_dir, "merge-base", one, other, ok=(0, 1)).out.strip() or None


def contains(repo: Repository, tip: str, commit: str) -> bool:
    """False also if `commit` is not in this clone, as then `tip` cannot descend from it."""
    return tip == commit or (exists(repo, commit) and merge_base(repo, tip, commit) == commit)


def exists(repo: Repository, commit: str) -> bool:
    return not call(repo.common_dir, "cat-file", "-e", commit, ok=(0, 1)).code


def tree_of(repo: Repository, commit: str) -> str:
    if (tree := objects.find(repo, f"{commit}^{{tree}}")) is None:
        raise GitError("cat-file", f"the commit {commit} cannot be read")
    return tree.id


def existing(repo: Repository, commits: Iterable[str]) -> set[str]:
    asked = "".join(f"{commit}\n" for commit in commits)
    answers = git(repo.common_dir, "cat-file", "--batch-check=%(objectname)", input=asked)
    return {answer for answer in answers.splitlines() if " " not in answer}


def beyond(repo: Repository, commits: Iterable[str], others: Iterable[str]) -> list[str]:
    """`commits` and their ancestors that none of `others` has. Pruned ones are passed over."""
    asked = "".join([*(f"{commit}\n" for commit in commits), *(f"^{other}\n" for other in others)])
    return git(repo.common_dir, "rev-list", "--ignore-missing", "--stdin", input=asked).split()


def plain_commits(repo: Repository, commit: str, others: Iterable[str]) -> list[str]:
    """Those beyond `others` that are not merges, oldest first."""
    options = ("--ignore-missing", "--no-merges", "--topo-order", "--reverse")
    return git(repo.common_dir, "rev-list", *options, commit, "--not", *others, "--").split()


def descendants(repo: Repository, commit: str, tips: Iterable[str]) -> set[str]:
    """Those of `tips` and their ancestors that hold `commit`."""
    options = ("--ignore-missing", "--ancestry-path", f"^{commit}", "--stdin")
    asked = "".join(f"{tip}\n" for tip in tips)
    return set(git(repo.common_dir, "rev-list", *options, input=asked).split())


def log(repo: Repository, commit: str, others: Iterable[str]) -> Iterator[Logged]:
    """Each commit beyond `others`, newest first, but for merges and empty ones."""
    asked = (commit, *(f"^{other}" for other in others), "--")
    listed = git(repo.common_dir, "rev-list", "--topo-order", "--no-merges", *asked)
    options = ("--stdin", "-r", "-z", "--name-only", "--no-renames", "--format=%x00%H %at %B")
    changes = git(repo.common_dir, "diff-tree", *options, input=f"{listed}\n") if listed else ""
    for entry in f"\0{changes}".split("\0\0")[1:]:
        header, _, paths = entry.partition("\0\n")
        id, written, message = header.split(" ", 2)
        yield Logged(id, int(written or 0), message, frozenset(filter(None, paths.split("\0"))))


def own_commits(repo: Repository, commit: str, tip: str) -> dict[str, tuple[str, ...]]:
    """All that `commit` has and `tip` lacks, newest first, each with its parents."""
    listed = git(repo.common_dir, "rev-list", "--parents", "--topo-order", commit, f"^{tip}", "--")
    rows = map(str.split, listed.splitlines())
    return {id: tuple(parents) for id, *parents in rows}


def trailer(repo: Repository, key: str, commit: str) -> list[str]:
    layout = f"--format=%(trailers:key={key},valueonly)"
    return git(
        repo.common_dir, "rev-list", "-1", "--no-commit-header", layout, commit, "--"
    ).split()


def trailers(repo: Repository, key: str, since: str, tip: str, paths: Iterable[str]) -> list[str]:
    """The values of `key` in the target's own commits that changed `paths` and `since` lacks."""
    # Limited by paths, rev-list drops a merge whose tree is its second parent's, so ask diff-tree.
    layout = f"--format=%H %P%x09%(trailers:key={key},valueonly,separator=%x20)"
    options = ("--first-parent", "--max-count=200", "--no-commit-header", layout)
    listed = git(repo.common_dir, "rev-list", *options, tip, f"^{since}", "--")
    values = {}
    for line in listed.split("\n"):
        commit_and_parents, _, value = line.partition("\t")
        values[" ".join(commit_and_parents.split()[:2])] = value
    asked = "".join(f"{pair}\n" for pair, value in values.items() if value)
    diff = ("--literal-pathspecs", "diff-tree", "--stdin", "-r", "--no-patch", "--", *paths)
    changed = set(git(repo.common_dir, *diff, input=asked).split())
    return [value for pair, value in values.items() if pair.partition(" ")[0] in changed]


def uncommitted(worktree: str) -> list[str]:
    return ask_uncommitted(worktree)()


def ask_uncommitted(worktree: str) -> Callable[[], list[str]]:
    """Starts git, which looks at every file, so that the caller can do other work meanwhile."""
    status = start(
        worktree, "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=normal"
    )

    def answer() -> list[str]:
        paths, modified = [], {}
        for entry in fields(os.fsdecode(status.communicate()[0])):
            if before_path := {"1": 8, "u": 10, "?": 1}.get(entry[0]):
                *facts, path = entry.split(" ", before_path)
                paths.append(path)
                if entry.startswith("1 .M"):
                    modified[path] = (facts[4], facts[7])
        same = _unedited(worktree, modified) if modified else ()
        # A sandbox may mask files by mounting a device over them.
        return [p for p in paths if p not in same and not _is_device(os.path.join(worktree, p))]

    return answer


def _unedited(root: str, modified: Mapping[str, tuple[str, str]]) -> set[str]:
    from tempfile import TemporaryDirectory

    from sluice.git import unedited
    from sluice.git.worktrees import Worktree

    def run(*args: str, input: str) -> str:
        return call(root, *args, input=input, env=NO_PROMPTS, timeout=_FILTER_PATIENCE).out

    try:
        # Not the git folder: a sandbox cannot write there, and a landing may be comparing there.
        with TemporaryDirectory(prefix="sluice-") as scratch:
            return set(unedited.among(Worktree(root, scratch), modified, run))
    except OSError:
        return set()


def _is_device(path: str) -> bool:
    return os.path.exists(path) and stat.S_ISCHR(os.stat(path).st_mode)
