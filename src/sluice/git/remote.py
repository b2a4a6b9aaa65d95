"""Lands on a remote's branch, and carries commits between hosts through that remote."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence

from sluice.git import config, landing, refs, transport
from sluice.git.commits import scaffold
from sluice.git.landing_errors import Held, Moved
from sluice.git.process import GitOutput, batches, git, is_ancestor, terminated
from sluice.git.repository import Repository
from sluice.git.transport import Refused as Refused
from sluice.git.transport import Rejected as Rejected
from sluice.git.transport import Unreachable as Unreachable
from sluice.git.transport import failure, run
from sluice.model.errors import SluiceError
from sluice.model.text import listing

COMMITS = "refs/sluice/commits/"
_MAX_REFSPECS = 1000  # on one command line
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
        result = _push(repo, remote, options, refspecs)
        if result.code == 0:
            if refs.resolve(repo, tracking) != new:  # a single-branch clone tracks no other
                run(repo, remote, "update-ref", tracking, new)
            return
        problem = failure(remote, result)
    except Unreachable as error:
        problem = error
    # Whatever git said, the remote's branch is what counts.
    try:
        now = fetch_tip(repo, remote, branch)
        if now and now != old and is_ancestor(repo.common_dir, new, now):
            return
        if fence and _remote_ref(repo, remote, fence[0]) != fence[1]:
            raise Fenced(branch)
    except (Unreachable, Refused):
        raise problem from None
    raise problem if now == old else Moved(branch)


def takes_pushes(repo: Repository, remote: str, commit: str) -> bool:
    """Whether the remote accepts a throwaway ref to a `commit` that it already has."""
    ref = f"refs/sluice/probes/{os.urandom(8).hex()}"
    try:
        if _push(repo, remote, (), [f"{commit}:{ref}"]).code:
            return False
        _push(repo, remote, (), [f":{ref}"])
    except Unreachable:
        return False
    return True


def set_fence(repo: Repository, remote: str, ref: str) -> str:
    """Give `ref` a value that no other host knows, so that pushes with an earlier one fail."""
    fence = scaffold(repo, git(repo.common_dir, "mktree"), [], f"Fence {os.urandom(16).hex()}\n")
    _force_push(repo, remote, [f"+{fence}:{ref}"])
    return fence


def publish(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    for batch in batches(sorted(set(commits)), _MAX_REFSPECS):
        _upload_large_files(repo, remote, batch)
        _force_push(repo, remote, [f"+{commit}:{COMMITS}{commit}" for commit in batch])


def unpublish(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    for batch in batches(sorted(set(commits)), _MAX_REFSPECS):
        _force_push(repo, remote, [f":{COMMITS}{commit}" for commit in batch])


def obtain(repo: Repository, remote: str, commits: Iterable[str]) -> None:
    """Fetch those that this clone lacks. No ref is made for them here."""
    gone = []
    for batch in batches(sorted(set(commits)), _MAX_REFSPECS):
        wanted = [COMMITS + commit for commit in _missing(repo, remote, batch)]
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
    return transport.normalise(url, repo.home())


def _fetch(repo: Repository, remote: str, refspecs: Sequence[str]) -> str | None:
    """The first ref that the remote does not have, in which case nothing is fetched."""
    quiet = ("--quiet", "--no-write-fetch-head", "--no-write-commit-graph", "--no-auto-gc")
    only = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap=")
    fetch = ("fetch", *quiet, *only, "--", remote, *refspecs)
    if (result := _retry_races(lambda: run(repo, remote, *fetch))).code == 0:
        return None
    if unknown := re.search(r"couldn't find remote ref (\S+)", result.err):
        return unknown[1]
    raise failure(remote, result)


def _push(
    repo: Repository, remote: str, options: Sequence[str], refspecs: Sequence[str]
) -> GitOutput:
    # `submit` has run the pre-push hook. Now it would check, and may stash, unrelated edits.
    only = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    command = ("-c", f"remote.{remote}.mirror=false", "push", "--porcelain", *only, *options)
    return run(repo, remote, *command, "--", remote, *refspecs)


def _force_push(repo: Repository, remote: str, refspecs: Sequence[str]) -> None:
    if (result := _retry_races(lambda: _push(repo, remote, (), refspecs))).code:
        raise failure(remote, result)


def _upload_large_files(repo: Repository, remote: str, commits: Sequence[str]) -> None:
    """What Git LFS does in the pre-push hook."""
    storage = os.path.join(repo.common_dir, config.read(repo).get("lfs.storage", "lfs"), "objects")
    if os.path.isdir(storage) and os.listdir(storage):
        result = run(repo, remote, "lfs", "push", "--", remote, *commits)
        if result.code:
            raise failure(remote, result._replace(err=f"{result.out}\n{result.err}"))


def _remote_ref(repo: Repository, remote: str, ref: str) -> str | None:
    if (result := run(repo, remote, "ls-remote", "--", remote, ref)).code:
        raise failure(remote, result)
    rows = (line.partition("\t") for line in result.out.split("\n"))
    return next((value for value, _, name in rows if name == ref), None)


def _missing(repo: Repository, remote: str, commits: Sequence[str]) -> Sequence[str]:
    # These go through `run` because a partial clone asks its remote for whatever it lacks.
    check = ("cat-file", "--batch-check=%(objectname)")
    answers = set(run(repo, remote, *check, input=terminated(commits)).out.split("\n"))
    present = [commit for commit in commits if commit in answers]
    # A fetch that was killed leaves a commit without its files.
    walk = ("rev-list", "--quiet", "--objects", "--missing=allow-promisor")
    if present and run(repo, remote, *walk, *present, "--not", "--all", "--").code:
        return commits
    return [commit for commit in commits if commit not in answers]


def _retry_races(attempt: Callable[[], GitOutput]) -> GitOutput:
    for tries in range(_TRIES):
        time.sleep(tries * 0.05)
        if (result := attempt()).code == 0 or not transport.is_race(result):
            break
    return result
