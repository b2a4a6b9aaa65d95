"""Explains a failure that comes from how a checkout differs from the user's worktree."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from sluice.executors.local.prepare.links import Redirected
from sluice.git import worktrees
from sluice.git.edits import Edit
from sluice.git.process import call, fields
from sluice.git.repository import Repository
from sluice.model.text import listing, one_line

_MOST_NAMES = 10
_LEVELS = ("..", "../..")
_END_OF_NAME = r"(?![\w-]|\.\w)"
_LINKED_PACKAGE = r'"([^"]+)"\s*:\s*"(?:file:|link:|portal:)?(\.\./[^"]*)"'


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


def of_siblings(repo: Repository, root: str, output: str) -> str | None:
    """A note, if `output` names a folder beside a worktree, such as ../shared, that `root` lacks.

    A link to it would let checks write there, and make the verdict depend on uncommitted files.
    """
    if not os.path.isdir(root):  # the checkout itself has failed
        return None
    roots = worktrees.roots(repo)
    text = "\n".join([unquote(output), *_linked_packages(root, output)])
    for sibling, theirs in _missing(roots, root):
        if not _is_mentioned(sibling, root, text):
            continue
        if os.path.realpath(theirs) in map(os.path.realpath, roots):
            return (
                f"this seems to need {sibling}, which is a worktree of this repository. Checks run "
                "in a checkout with another name, so use a path that stays inside the repository."
            )
        return (
            f"this seems to need {sibling} ({theirs}), which is outside the repository, so checks "
            "do not have it. Add it as a submodule, or depend on it by git URL or by version."
        )
    return None


def _missing(roots: list[str], root: str) -> Iterator[tuple[str, str]]:
    """Each relative path that leads somewhere from a worktree but not from `root`, and where to."""
    for level in _LEVELS:
        for folder in dict.fromkeys(os.path.normpath(f"{theirs}/{level}") for theirs in roots):
            with suppress(OSError):
                for name in sorted(os.listdir(folder)):
                    if not os.path.exists(os.path.normpath(f"{root}/{level}/{name}")):
                        yield f"{level}/{name}", os.path.join(folder, name)


def _is_mentioned(sibling: str, root: str, text: str) -> bool:
    absolute = os.path.normpath(f"{root}/{sibling}")
    if any(_has_path(text, path) for path in (absolute, f"{root}/{sibling}")):
        return True
    # From a subfolder, ../lib may well mean the repository's own lib.
    return _has_path(text, sibling) and not _tracks(root, os.path.basename(sibling))


def _has_path(text: str, path: str) -> bool:
    return path in text and re.search(re.escape(path) + _END_OF_NAME, text) is not None


def _tracks(root: str, name: str) -> bool:
    paths = fields(call(root, "ls-files", "-z", ok=(0, 128)).out)
    return any(f"/{name}/" in f"/{path}/" for path in paths)


def _linked_packages(root: str, output: str) -> Iterator[str]:
    """Where the linked packages that `output` names should be.

    npm links to a missing folder silently. Node then names only the package.
    """
    search = ("grep", "-z", "-F", "../", "--", ":(glob)**/package.json")
    lines = call(root, *search, ok=(0, 1, 128)).out
    for manifest, line in re.findall(r"([^\0\n]+)\0(.*)", lines):
        for name, path in re.findall(_LINKED_PACKAGE, line):
            if re.search(rf"""['"]{re.escape(name)}['"/]""", output):
                yield os.path.normpath(os.path.join(root, os.path.dirname(manifest), path))
