"""What sluice says of a failure that comes from the state of the checkout."""

from collections.abc import Collection, Mapping

from sluice.executors.local.prepare.links import Redirected
from sluice.git.edits import Edit
from sluice.model.text import listing, one_line

_MOST_NAMES = 10


def of_edits(
    task: str, edits: Collection[Edit], tips: Collection[Edit], links: Mapping[str, Redirected]
) -> list[str]:
    """`tips` are the edits that the target's own run makes."""
    paths = {edit.path for edit in edits}
    notes = [
        f"{task} changed tracked files, so the commit was not what was tested: {_names(paths)}"
    ]
    if replaced := {path: link for path, link in links.items() if path in paths}:
        return [*notes, *of_links(replaced)]
    if both := paths.intersection(edit.path for edit in tips):
        notes.append(f"the target's own run also changes {_names(both)}, but in another way")
    return [
        *notes,
        "commit those changes; or, if checks may make them, list the files in `rewrites`",
    ]


def of_links(links: Mapping[str, Redirected]) -> list[str]:
    if not links:
        return []
    names = _names([f"{path} -> {link.committed}" for path, link in links.items()])
    return [
        f"checks cannot follow a committed link out of the repository: {names}; "
        "if one is the cause, remove it with `git rm --cached`"
    ]


def _names(paths: Collection[str]) -> str:
    return listing([one_line(path) for path in sorted(paths)], _MOST_NAMES)
