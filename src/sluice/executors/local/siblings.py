"""Explains a failure that comes from needing a folder beside the repository, such as ../shared.

A checkout has no such folder. A link to the user's would let a check write there, and would make
the verdict depend on files that no commit holds.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from sluice.git import worktrees
from sluice.git.process import call, fields
from sluice.git.repository import Repository

_LEVELS = ("..", "../..")
_END_OF_NAME = r"(?![\w-]|\.\w)"
_LINKED_PACKAGE = r'"([^"]+)"\s*:\s*"(?:file:|link:|portal:)?(\.\./[^"]*)"'


def explain(common_dir: str, root: str, output: str) -> str | None:
    """What to add to the `output` of a failed setup or task, in the checkout at `root`.

    None unless the output points to something that is beside a worktree and not beside `root`.
    """
    if not os.path.isdir(root):  # the checkout itself has failed
        return None
    roots = worktrees.roots(Repository.whole(common_dir))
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
    if any(_names(text, path) for path in (absolute, f"{root}/{sibling}")):
        return True
    # Said in a subfolder, ../lib may well mean the repository's own lib.
    return _names(text, sibling) and not _tracks(root, os.path.basename(sibling))


def _names(text: str, path: str) -> bool:
    return path in text and re.search(re.escape(path) + _END_OF_NAME, text) is not None


def _tracks(root: str, name: str) -> bool:
    paths = fields(call(root, "ls-files", "-z", ok=(0, 128)).out)
    return any(f"/{name}/" in f"/{path}/" for path in paths)


def _linked_packages(root: str, output: str) -> Iterator[str]:
    """Where the linked packages that `output` names should be.

    npm links to a missing folder without a word. Node then names only the package.
    """
    search = ("grep", "-z", "-F", "../", "--", ":(glob)**/package.json")
    lines = call(root, *search, ok=(0, 1, 128)).out
    for manifest, line in re.findall(r"([^\0\n]+)\0(.*)", lines):
        for name, path in re.findall(_LINKED_PACKAGE, line):
            if re.search(rf"""['"]{re.escape(name)}['"/]""", output):
                yield os.path.normpath(os.path.join(root, os.path.dirname(manifest), path))
