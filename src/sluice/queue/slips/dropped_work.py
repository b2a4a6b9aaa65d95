"""A merge that threw away landed work which was in no conflict.

Each merge is done again. Work was thrown away where that changes a file, and the real merge kept
the branch's version of the file whole, as `-s ours` and `checkout --ours` do.
"""

import functools
import operator
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sluice.git import trees
from sluice.git.process import GitError, batches
from sluice.git.repository import Repository
from sluice.model.text import one_line
from sluice.queue.slips import wording
from sluice.queue.slips.model import Slip, Submitted
from sluice.queue.slips.scratch import ScratchRepo, scratch_repo

_KEEP_PATCH_SECS = 7 * 24 * 3600
# A subtree's first merge, one beyond a shallow clone's edge, or a partial clone with no network.
_CANNOT_BE_REDONE = "unrelated histories|promisor remote"
_MERGED_BY_LINE = ("unspecified", "set", "unset", "text", "binary", "union")


class _Loss(NamedTuple):
    paths: list[str]
    repaired: str
    """A tree in which those paths have the work again, beside the branch's own."""


def find(submitted: Submitted) -> Slip | None:
    with scratch_repo(submitted.repo) as scratch:
        for merge, ours, landed in _merges_of_landed_work(submitted):
            try:
                loss = _loss(submitted, scratch, merge, ours, landed)
            except GitError as error:
                if re.search(_CANNOT_BE_REDONE, error.stderr):
                    continue
                raise
            if loss:
                return _slip(submitted, scratch, merge, loss)
    return None


def _merges_of_landed_work(submitted: Submitted) -> Iterator[tuple[str, str, str]]:
    """Each merge, oldest first, with the branch's side and the landed commit that it took in."""
    repo, tip, own = submitted.repo, submitted.tip.commit, submitted.own
    # Each landed commit that the branch starts from or merges gets a bit. `has` maps a commit to
    # the bits of its ancestors.
    edge = dict.fromkeys(id for parents in own.values() for id in parents if id not in own)
    has = {id: 1 << bit for bit, id in enumerate(edge)}
    for merge, parents in reversed(own.items()):
        has[merge] = functools.reduce(operator.or_, map(has.__getitem__, parents), 0)
        for theirs in [id for id in parents if id in edge] or parents:
            ours = next((id for id in parents if id != theirs), theirs)
            if not has[theirs] & ~has[ours]:
                continue
            # Landed work also comes by way of another branch that has merged it.
            if landed := theirs if theirs in edge else trees.merge_base(repo, theirs, tip):
                yield merge, ours, landed


def _loss(
    submitted: Submitted, scratch: ScratchRepo, merge: str, ours: str, landed: str
) -> _Loss | None:
    redone = scratch.merge(ours, landed)
    if not redone.changed or not (paths := redone.changed - scratch.changed(ours, merge)):
        return None
    # The branch may change again what it landed itself, by squash or rebase.
    layout = "--format=%(trailers:key=Sluice-Commit,valueonly)"
    sources = " ".join(trees.rev_list(submitted.repo, [landed], [ours], layout)).split()
    if squashed := [id for id in sources if id in submitted.own]:
        redone = scratch.merge(ours, scratch.commit(f"{landed}^{{tree}}", landed, *squashed))
        paths &= redone.changed
    # A later commit may have brought the work back, or the target may have dropped it too.
    repaired = scratch.merge(submitted.commit, scratch.commit(redone.tree, ours))
    paths &= repaired.changed & scratch.changed(submitted.tip.commit, submitted.commit)
    if not paths:
        return None
    # A merge driver of the user's may keep one side on purpose.
    drivers = scratch.attribute(ours, "merge", sorted(paths))
    lost = [path for path, driver in drivers.items() if driver in _MERGED_BY_LINE]
    return _Loss(lost, repaired.tree) if lost else None


def _slip(submitted: Submitted, scratch: ScratchRepo, merge: str, loss: _Loss) -> Slip:
    patch = os.path.join(_patch_folder(submitted.repo), f"{submitted.commit[:12]}.patch")
    diff = ("--literal-pathspecs", "diff-tree", "-p", "--binary", "--ignore-submodules=none")
    with open(patch, "wb") as file:
        for paths in batches(loss.paths):
            part = scratch.git(*diff, submitted.commit, loss.repaired, "--", *paths)
            file.write(os.fsencode(f"{part}\n"))
    message = (
        f"the merge {merge[:10]} on {one_line(submitted.branch)} threw away work that had landed "
        f"on {one_line(submitted.tip.target)} and was in no conflict, in "
        f"{wording.names(loss.paths)}. Landing it would undo that work, so bring it back first."
    )
    steps = [
        ("apply", "--index", "--whitespace=nowarn", patch),
        ("commit", "-m", f"Bring back what the merge {merge[:10]} dropped"),
    ]
    return wording.with_steps(submitted, message, steps)


def _patch_folder(repo: Repository) -> str:
    """Nothing says when a patch has been used, so old ones are removed as a new one is made."""
    os.makedirs(folder := os.path.join(repo.state_dir, "dropped-work"), exist_ok=True)
    for entry in list(os.scandir(folder)):
        with suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - _KEEP_PATCH_SECS:
                os.unlink(entry.path)
    return folder
