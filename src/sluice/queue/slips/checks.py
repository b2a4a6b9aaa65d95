"""Looks for each kind of slip in turn."""

from collections.abc import Collection, Iterator

from sluice.git import refs, trees
from sluice.git.process import GitError, fields, git
from sluice.model.errors import SluiceError
from sluice.queue.slips.model import MARKER, SEARCH_ENV, Slip
from sluice.queue.slips.model import Submitted as Submitted

KINDS = ("other-target", "dropped-work", "markers", "stray-submodule")
"""What `--allow` takes. An unpushed submodule commit is never intended, so it is not here."""


def check(submitted: Submitted, allowed: Collection[str]) -> None:
    """Raises SluiceError for the first slip, with the commands that fix it."""
    for kind, slip in _search(submitted, allowed) if submitted.own else ():
        if slip:
            hint = f" If it is meant, submit with --allow {kind}." if kind in KINDS else ""
            raise SluiceError(kind, slip.message + hint, slip.steps)


def _search(submitted: Submitted, allowed: Collection[str]) -> Iterator[tuple[str, Slip | None]]:
    """A cheap test comes before each import, so most submissions load none of the modules."""
    is_default = submitted.tip.target == refs.default_branch(submitted.repo)
    if "other-target" not in allowed and not is_default:
        from sluice.queue.slips import other_target

        yield "other-target", other_target.find(submitted)
    if "dropped-work" not in allowed and any(len(each) > 1 for each in submitted.own.values()):
        from sluice.queue.slips import dropped_work

        yield "dropped-work", dropped_work.find(submitted)
    if suspects := _suspects(submitted):
        from sluice.queue.slips import markers, submodules

        if "markers" not in allowed:
            yield "markers", markers.find(submitted, suspects)
        if "stray-submodule" not in allowed:
            yield "stray-submodule", submodules.find_stray(submitted)
        yield "unpushed-submodule", submodules.find_unpushed(submitted)


def _suspects(submitted: Submitted) -> list[str]:
    """The paths where a changed line looks like a marker, a submodule's pointer or its listing."""
    repo, old, new = submitted.repo, submitted.base, submitted.commit
    lines = f"-G{MARKER}|^Subproject commit |^\\[submodule |^\tpath = "
    options = ("-r", "-z", "--name-only", "--ignore-submodules=none", lines)
    try:
        return fields(git(repo.common_dir, "diff-tree", *options, old, new, env=SEARCH_ENV))
    except GitError:  # a partial clone could not fetch a file's old content
        return [change.path for change in trees.changes(repo, old, new)]
