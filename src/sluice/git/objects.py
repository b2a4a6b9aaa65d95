"""Reads objects through one `git cat-file` that stays open, which is much faster than a call each.

It may still find an object that has just been pruned. A run's job must not use it either, because
the open git would count as a process that the run left behind. Only `kinds` starts a new git.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sluice.git.process import GitError, git, start, terminated
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from subprocess import Popen

# A reader is taken out while it is in use, so that no two threads share one.
_idle: "list[tuple[str, Popen[bytes]]]" = []


class GitObject(NamedTuple):
    id: str
    kind: str
    size: int


def find(repo: Repository, name: str) -> GitObject | None:
    """`name` is as for `git rev-parse`, and holds no newline."""
    return _request(repo, "info", name)[0]


def read(repo: Repository, id: str) -> bytes:
    found, content = _request(repo, "contents", id)
    if found is None:
        raise GitError("cat-file", f"the object {id} cannot be read")
    return content


def kinds(git_dir: str, names: Iterable[str]) -> dict[str, str]:
    """The type of each of `names` that exists."""
    names = [name for name in names if "\n" not in name]
    answers = git(git_dir, "cat-file", "--batch-check=%(objecttype)", input=terminated(names))
    pairs = zip(names, answers.split("\n"), strict=False)
    return {name: kind for name, kind in pairs if " " not in kind}  # not "NAME missing"


def _request(repo: Repository, command: str, name: str) -> tuple[GitObject | None, bytes]:
    reader = _take(repo.common_dir)
    assert reader.stdin
    assert reader.stdout
    assert reader.stderr
    with suppress(BrokenPipeError):
        os.write(reader.stdin.fileno(), os.fsencode(f"{command} {name}\n"))
    header = os.fsdecode(reader.stdout.readline()).split()
    found = GitObject(header[0], header[1], int(header[2])) if len(header) == 3 else None
    expected = found.size + 1 if found and command == "contents" else 0
    content = reader.stdout.read(expected)
    errors = reader.stderr.read() or b""  # read each time, or warnings would fill the pipe
    if not header or len(content) < expected:
        reader.communicate()
        raise GitError("cat-file", os.fsdecode(errors) or f"exit {reader.returncode}")
    _idle.append((repo.common_dir, reader))
    return found, content[:-1]


def _take(common_dir: str) -> "Popen[bytes]":
    with suppress(IndexError):
        while True:
            folder, reader = _idle.pop()
            if folder == common_dir and reader.poll() is None:
                return reader
            reader.communicate()
    reader = start(common_dir, "cat-file", "--batch-command")
    assert reader.stderr
    os.set_blocking(reader.stderr.fileno(), False)
    return reader
