"""Reads refs, and pins commits so that garbage collection leaves them alone."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from sluice.git.process import GitError, call, git
from sluice.git.repository import Repository

PINS = "refs/sluice/pins/"


def resolve(repo: Repository, ref: str) -> str | None:
    """What a full ref name points to."""
    loose = _loose(repo.common_dir, ref)
    if len(loose) in (40, 64) and loose.isalnum():
        return loose
    return resolve_all(repo, [ref]).get(ref)


def resolve_all(repo: Repository, refs: Iterable[str]) -> dict[str, str]:
    listed = git(repo.common_dir, "for-each-ref", "--format=%(refname) %(objectname)", "--", *refs)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def current_branch(repo: Repository) -> str | None:
    """None on a detached HEAD."""
    head = _loose(repo.git_dir, "HEAD").removeprefix("ref: ")
    if head == "refs/heads/.invalid":  # what a reftable repository leaves in that file
        head = call(repo.git_dir, "symbolic-ref", "-q", "HEAD", ok=(0, 1)).out.strip()
    return head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else None


def default_branch(repo: Repository) -> str | None:
    """Origin's default branch, else main, else master."""
    origin, names = "refs/remotes/origin/", ("main", "master")
    wanted = [f"{origin}HEAD", *(f"{at}{n}" for n in names for at in ("refs/heads/", origin))]
    listed = git(repo.common_dir, "for-each-ref", "--format=%(refname) %(symref)", *wanted)
    found = dict(line.split(" ") for line in listed.split("\n") if line)
    if found.get(f"{origin}HEAD", "").startswith(origin):
        return found[f"{origin}HEAD"].removeprefix(origin)
    return next((ref.rpartition("/")[2] for ref in wanted[1:] if ref in found), None)


def branches(repo: Repository) -> list[str]:
    return git(
        repo.common_dir, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"
    ).split()


def pin(repo: Repository, commits: Iterable[str]) -> None:
    lacking = {commit for commit in commits if not _loose(repo.common_dir, PINS + commit)}
    _update(repo, "update {ref} {commit}\n", lacking)


def unpin(repo: Repository, commits: Collection[str]) -> None:
    _update(repo, "delete {ref}\n", commits)


def pinned(repo: Repository) -> set[str]:
    return set(resolve_all(repo, [PINS]).values())


def _update(repo: Repository, command: str, commits: Collection[str]) -> None:
    if not commits:
        return
    script = "".join(command.format(ref=PINS + commit, commit=commit) for commit in commits)
    # Two processes may pin one commit at once, and git waits only 100 ms for a ref's lock.
    patient = ("-c", "core.filesRefLockTimeout=3000", "-c", f"core.hooksPath={os.devnull}")
    for _ in range(2):
        reply = call(repo.common_dir, *patient, "update-ref", "--stdin", input=script, ok=(0, 128))
        if not reply.code:
            return
        # Only sluice writes these refs, so a lock that outlasts the wait is that of a killed git.
        for commit in commits:
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(repo.common_dir, f"{PINS}{commit}.lock"))
    raise GitError("update-ref", reply.err)


def _loose(folder: str, ref: str) -> str:
    """A ref's own file, which overrides a packed one. Reading it saves starting git."""
    if ".." in ref:
        return ""
    try:
        with open(os.path.join(folder, ref), "rb") as file:
            return os.fsdecode(file.read(4096)).rstrip("\n")
    except OSError:
        return ""
