"""Lands on a remote's branch, and carries commits between hosts through that remote."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence

from sluice.git import addresses, config, landing, refs, transport
from sluice.git.commits import scaffold
from sluice.git.holds import Held, Moved
from sluice.git.process import GitOutput, git, is_ancestor
from sluice.git.repository import Repository
from sluice.git.transport import Refused, Rejected, Unreachable, failure, talk
from sluice.model.errors import SluiceError
from sluice.model.text import listing

__all__ = [
    "Fenced",
    "Refused",
    "Rejected",
    "Unreachable",
    "fetch_tip",
    "follow",
    "identity",
    "obtain",
    "publish",
    "push_tip",
    "set_fence",
    "takes_pushes",
    "unpublish",
]

COMMITS = "refs/sluice/commits/"
_MOST_REFSPECS = 1000  # on one command line
_TRIES = 5


class Fenced(Moved):
    """Another host has set the fence since this one did."""

    def __init__(self, branch: str) -> None:
        SluiceError.__init__(self, "fenced", f"another host has taken over landing on {branch}")


def fetch_tip(repo: Repository, remote: str, branch: str) -> str | None:
    """Bring the remote-tracking ref up to date. None if the remote has no such branch."""
    tracking = f"refs/remotes/{remote}/{branch}"
    if _fetch(repo, remote, [f"+refs/heads/{branch}:{tracking}"]):
        return None
    return refs.resolve(repo, tracking)


def push_tip(
    repo: Repository,
    remote: str,
    branch: str,
    old: str,
    new: str,
    fence: tuple[str, str] | None = None,
) -> None:
    """Move the remote's branch from `old` to `new`, or raise Moved, Refused or Unreachable.

    After Unreachable it may have moved all the same. `fence` is a ref and the value that it must
    still have; a push that lands uses it up.
    """
    ref, tracking = f"refs/heads/{branch}", f"refs/remotes/{remote}/{branch}"
    options, refspecs = [f"--force-with-lease={ref}:{old}"], [f"{new}:{ref}"]
    if fence:
        # The remote checks only the refs that a push changes, so the fence is deleted.
        options += ["--atomic", f"--force-with-lease={fence[0]}:{fence[1]}"]
        refspecs.append(f":{fence[0]}")
    _upload_large_files(repo, remote, [new])
    try:
        reply = _push(repo, remote, options, refspecs)
        if reply.code == 0:
            if refs.resolve(repo, tracking) != new:  # a single-branch clone tracks no other
                talk(repo, remote, "update-ref", tracking, new)
            return
        problem = failure(remote, reply)
    except Unreachable as silence:
        problem = silence
    # Whatever git said, the remote's branch is what counts.
    try:
        now = fetch_tip(repo, remote, branch)
        if now and now != old and is_ancestor(repo.common_dir, new, now):
            return
        if fence and _value(repo, remote, fence[0]) != fence[1]:
            raise Fenced(branch)
    except (Unreachable, Refused):
        raise problem from None
    raise problem if now == old else Moved(branch)


def takes_pushes(repo: Repository, remote: str, commit: str) -> bool:
    """Whether it lets a ref of no importance be made for a `commit` that it already has."""
    ref = f"refs/sluice/probes/{os.urandom(8).hex()}"
    try:
        if _push(repo, remote, (), [f"{commit}:{ref}"]).code:
            return False
        _push(repo, remote, (), [f":{ref}"])
    except Unreachable:
        return False
    return True


def set_fence(repo: Repository, remote: str, ref: str) -> str:
    """Give `ref` a value that no other host knows, which voids every earlier one."""
    fence = scaffold(repo, git(repo.common_dir, "mktree"), [], f"Fence {os.urandom(16).hex()}\n")
    _force(repo, remote, [f"+{fence}:{ref}"])
    return fence


def publish(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    for some in _batches(commits):
        _upload_large_files(repo, remote, some)
        _force(repo, remote, [f"+{commit}:{COMMITS}{commit}" for commit in some])


def unpublish(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    for some in _batches(commits):
        _force(repo, remote, [f":{COMMITS}{commit}" for commit in some])


def obtain(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    """Fetch those that this clone lacks. No ref is made for them here."""
    gone = []
    for some in _batches(commits):
        wanted = [COMMITS + commit for commit in _lacking(repo, remote, some)]
        # One ref that the remote lacks fails the whole fetch, and must not cost the others.
        while wanted and (unknown := _fetch(repo, remote, wanted)):
            wanted.remove(unknown)
            gone.append(unknown.removeprefix(COMMITS)[:12])
    if gone:
        message = f"{listing(gone)} is neither in this clone nor on {remote}; submit it again"
        raise SluiceError("missing-commit", message, ["sluice submit"])


def follow(repo: Repository, branch: str, new: str) -> str | None:
    """Bring the local branch up to `new` if that is safe; otherwise say why it is not."""
    if (old := refs.resolve(repo, f"refs/heads/{branch}")) == new:
        return None
    if old is None:
        return f"there is no local branch {branch}"
    if not is_ancestor(repo.common_dir, old, new):
        return f"the local {branch} has commits that the remote's does not"
    try:
        landing.land(repo, branch, old, new)
    except (Held, Moved) as error:
        return error.message
    return None


def identity(repo: Repository, remote: str) -> str:
    """The name by which clones of one repository find their shared queue."""
    transport.url(repo, remote)
    if chosen := config.read(repo).get("sluice.repository"):
        return chosen
    url = git(repo.common_dir, "remote", "get-url", "--", remote)  # with insteadOf applied
    return addresses.normalise(url, transport.home(repo))


def _fetch(repo: Repository, remote: str, refspecs: Sequence[str]) -> str | None:
    """The first ref that the remote does not have, in which case nothing is fetched."""
    quiet = ("--quiet", "--no-write-fetch-head", "--no-write-commit-graph", "--no-auto-gc")
    only = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap=")
    for _ in _tries():
        reply = talk(repo, remote, "fetch", *quiet, *only, "--", remote, *refspecs)
        if reply.code == 0:
            return None
        if unknown := re.search(r"couldn't find remote ref (\S+)", reply.err):
            return unknown[1]
        if not transport.is_race(reply):
            break
    raise failure(remote, reply)


def _push(
    repo: Repository, remote: str, options: Sequence[str], refspecs: Sequence[str]
) -> GitOutput:
    # `submit` has run the pre-push hook. Now it would judge, and may stash, unrelated edits.
    only = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    command = ("-c", f"remote.{remote}.mirror=false", "push", "--porcelain", *only, *options)
    return talk(repo, remote, *command, "--", remote, *refspecs)


def _force(repo: Repository, remote: str, refspecs: Sequence[str]) -> None:
    for _ in _tries():
        if (reply := _push(repo, remote, (), refspecs)).code == 0:
            return
        if not transport.is_race(reply):
            break
    raise failure(remote, reply)


def _upload_large_files(repo: Repository, remote: str, commits: Sequence[str]) -> None:
    """What Git LFS does in the pre-push hook."""
    storage = os.path.join(repo.common_dir, config.read(repo).get("lfs.storage", "lfs"), "objects")
    if os.path.isdir(storage) and os.listdir(storage):
        reply = talk(repo, remote, "lfs", "push", "--", remote, *commits)
        if reply.code:
            raise failure(remote, reply._replace(err=f"{reply.out}\n{reply.err}"))


def _value(repo: Repository, remote: str, ref: str) -> str | None:
    if (reply := talk(repo, remote, "ls-remote", "--", remote, ref)).code:
        raise failure(remote, reply)
    rows = (line.partition("\t") for line in reply.out.split("\n"))
    return next((value for value, _, name in rows if name == ref), None)


def _lacking(repo: Repository, remote: str, commits: list[str]) -> list[str]:
    # These go through `talk` because a partial clone asks its remote for whatever it lacks.
    check = ("cat-file", "--batch-check=%(objectname)")
    answers = set(talk(repo, remote, *check, input="\n".join([*commits, ""])).out.split("\n"))
    present = [commit for commit in commits if commit in answers]
    # A fetch that was killed leaves a commit without its files.
    walk = ("rev-list", "--quiet", "--objects", "--missing=allow-promisor")
    if present and talk(repo, remote, *walk, *present, "--not", "--all", "--").code:
        return commits
    return [commit for commit in commits if commit not in answers]


def _batches(commits: Iterable[str]) -> Iterator[list[str]]:
    unique = sorted(set(commits))
    return (unique[at : at + _MOST_REFSPECS] for at in range(0, len(unique), _MOST_REFSPECS))


def _tries() -> Iterator[None]:
    for attempt in range(_TRIES):
        time.sleep(attempt * 0.05)
        yield
