"""Reads what commits hold and how they differ."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from sluice.git.process import call, git
from sluice.git.repository import Repository


class Change(NamedTuple):
    """One path. Each side is a mode and an object, or None where the path is absent."""

    path: str
    before: str | None
    after: str | None


class Blob(NamedTuple):
    id: str
    size: int


def blob_at(repo: Repository, commit: str, path: str) -> Blob | None:
    # Unlike cat-file, this tells a missing file from a missing commit.
    entry = git(repo.common_dir, "ls-tree", "--long", "--full-tree", commit, "--", path).split()
    return Blob(entry[2], int(entry[3])) if entry[1:2] == ["blob"] else None


def read(repo: Repository, blob: Blob) -> bytes:
    return os.fsencode(call(repo.common_dir, "cat-file", "blob", blob.id).out)


def changes(repo: Repository, old: str, new: str) -> list[Change]:
    """A rename is its two sides."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = git(repo.common_dir, "diff-tree", *options, old, new).split("\0")[:-1]
    found = []
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = summary[1:].split(" ")
        before = None if status == "A" else f"{old_mode} {old_id}"
        found.append(Change(path, before, None if status == "D" else f"{new_mode} {new_id}"))
    return found


def merge_base(repo: Repository, one: str, other: str) -> str | None:
    return call(repo.common_dir, "merge-base", one, other, ok=(0, 1)).out.strip() or None


def contains(repo: Repository, tip: str, commit: str) -> bool:
    """False also if `commit` is not in this clone, as then `tip` cannot descend from it."""
    return tip == commit or (exists(repo, commit) and merge_base(repo, tip, commit) == commit)


def exists(repo: Repository, commit: str) -> bool:
    return not call(repo.common_dir, "cat-file", "-e", commit, ok=(0, 1)).code


def tree_of(repo: Repository, commit: str) -> str:
    return git(repo.common_dir, "rev-parse", "--verify", f"{commit}^{{tree}}")


def trailers(repo: Repository, key: str, since: str, tip: str, paths: Iterable[str]) -> list[str]:
    """The values of `key` in the target's own commits that changed `paths` and `since` lacks."""
    log = ("rev-list", "--first-parent", "--max-count=100", "--no-commit-header", "--stdin")
    asked = [tip, f"^{since}", "--", *(path for path in paths if "\n" not in path), ""]
    values = f"--format=%(trailers:key={key},valueonly)"
    env = {"GIT_LITERAL_PATHSPECS": "1"}
    return git(repo.common_dir, *log, values, input="\n".join(asked), env=env).split()


def uncommitted(worktree: str) -> list[str]:
    listed = git(
        worktree, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"
    )
    return [entry[3:] for entry in listed.split("\0") if entry]
