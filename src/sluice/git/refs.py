"""Reads refs, and pins commits so that garbage collection leaves them alone."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from sluice.git import config
from sluice.git.process import GitError, call, git
from sluice.git.repository import Repository
from sluice.system.files import read_or_empty, remove

PINS = "refs/sluice/pins/"
_ORIGIN = "refs/remotes/origin/"


def resolve(repo: Repository, ref: str) -> str | None:
    """What a full ref name points to."""
    value = _stored(repo, ref)
    if value is None or value.startswith("ref: "):
        return _for_each_ref(repo, ref).get(ref)
    return value if len(value) in (40, 64) and value.isalnum() else None


def current_branch(repo: Repository) -> str | None:
    """None on a detached HEAD."""
    head = _loose(repo.git_dir, "HEAD").removeprefix("ref: ")
    if head == "refs/heads/.invalid":  # what a reftable repository leaves in that file
        head = git(repo.git_dir, "symbolic-ref", "-q", "HEAD", ok=(0, 1))
    return head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else None


def default_branch(repo: Repository) -> str | None:
    """Origin's default branch, else main, else master."""
    if (name := origin_head(repo)) and resolve(repo, _ORIGIN + name):
        return name
    for name in ("main", "master"):
        if resolve(repo, f"refs/heads/{name}") or resolve(repo, _ORIGIN + name):
            return name
    return None


def origin_head(repo: Repository) -> str | None:
    """The branch that this clone has on record as origin's default. It may be gone."""
    if (points_to := _stored(repo, head := f"{_ORIGIN}HEAD")) is None:
        points_to = git(repo.common_dir, "symbolic-ref", "-q", head, ok=(0, 1))
    points_to = points_to.removeprefix("ref: ")
    return points_to.removeprefix(_ORIGIN) if points_to.startswith(_ORIGIN) else None


def branches(repo: Repository) -> list[str]:
    return [ref.removeprefix("refs/heads/") for ref in _for_each_ref(repo, "refs/heads")]


def pin(repo: Repository, commits: Iterable[str]) -> None:
    unpinned = {commit for commit in commits if not _loose(repo.common_dir, PINS + commit)}
    _update(repo, "update {ref} {commit}\n", unpinned)


def unpin(repo: Repository, commits: Collection[str]) -> None:
    _update(repo, "delete {ref}\n", commits)


def pinned_since(repo: Repository, commit: str, instant: float) -> bool:
    with suppress(FileNotFoundError):
        return os.path.getmtime(os.path.join(repo.common_dir, PINS + commit)) >= instant
    return False


def pinned(repo: Repository) -> set[str]:
    return set(_for_each_ref(repo, PINS).values())


def _update(repo: Repository, command: str, commits: Collection[str]) -> None:
    if not commits:
        return
    script = "".join(command.format(ref=PINS + commit, commit=commit) for commit in commits)
    # Two processes may pin one commit at once, and git waits only 100 ms for a ref's lock.
    update = ("-c", "core.filesRefLockTimeout=3000", "update-ref", "--stdin")
    env = config.without_hooks(repo)
    for _ in range(2):
        result = call(repo.common_dir, *update, input=script, env=env, ok=(0, 128))
        if not result.code:
            return
        # Only sluice writes these refs, so a lock that is still there was left by a killed git.
        for commit in commits:
            remove(os.path.join(repo.common_dir, f"{PINS}{commit}.lock"))
    raise GitError("update-ref", result.err)


def _for_each_ref(repo: Repository, pattern: str) -> dict[str, str]:
    layout = "--format=%(refname) %(objectname)"
    listed = git(repo.common_dir, "for-each-ref", layout, "--", pattern)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def _stored(repo: Repository, ref: str) -> str | None:
    """A ref as git's files have it, empty if there is none; None in a reftable repository.

    Every command and every round reads several, and starting git for each would double their time.
    """
    # In this order, because git writes a packed ref before it removes the loose one.
    if loose := _loose(repo.common_dir, ref):
        return loose
    if repo.has_reftable():
        return None
    with suppress(FileNotFoundError), open(f"{repo.common_dir}/packed-refs", "rb") as file:
        packed = file.read()
        if (end := packed.find(b" %s\n" % os.fsencode(ref))) > 0:
            return os.fsdecode(packed[packed.rfind(b"\n", 0, end) + 1 : end])
    return ""


def _loose(folder: str, ref: str) -> str:
    content = b"" if ".." in ref else read_or_empty(os.path.join(folder, ref))
    return os.fsdecode(content).rstrip("\n")
