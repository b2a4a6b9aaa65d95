"""A submodule pointer that .gitmodules does not list, as `git add` makes of a nested repository."""

from sluice.model.text import one_line
from sluice.queue.slips import submodules, wording
from sluice.queue.slips.model import Slip, Submitted


def find(submitted: Submitted, suspects: list[str]) -> Slip | None:
    def strays(commit: str) -> set[str]:
        git_dir = submitted.repo.common_dir
        return submodules.pointers(git_dir, commit).keys() - submodules.names(git_dir, commit)

    if not (found := strays(submitted.commit)):
        return None
    if not (paths := sorted(found - strays(submitted.base) - strays(submitted.tip.commit))):
        return None
    message = (
        f"{one_line(submitted.branch)} has a submodule pointer that .gitmodules does not list, at "
        f"{wording.names(paths)}, so `git submodule update` would fail in every clone. "
        "Take it out, which leaves its files in place, and ignore the folder."
    )
    steps = [
        ("update-index", "--force-remove", "--", *paths),
        ("commit", "-m", "Remove a stray submodule pointer"),
    ]
    return wording.with_cure(submitted, message, steps)
