"""Reads what a reflog tells: the commits that a ref may have left behind, and its old names."""

import os
import re
from contextlib import suppress
from itertools import pairwise

from sluice.git.process import call
from sluice.git.repository import Repository

_LAST_BYTES = 1024 * 1024
_ONLY_ADDS = r"sluice: land|commit(?! \(amend)|cherry-pick|revert|merge |.*: [Ff]ast-forward$"


def former_values(repo: Repository, ref: str) -> set[str]:
    """What it held before each recorded move that may not have been a fast-forward."""
    moves = _moves(repo, ref)
    return {old for old, _, why in moves if old.strip("0") and not re.match(_ONLY_ADDS, why)}


def made_on(repo: Repository, branch: str) -> set[str]:
    moves = _moves(repo, f"refs/heads/{branch}")
    return {new for _, new, why in moves if why.startswith(("commit", "cherry-pick", "revert"))}


def former_names(repo: Repository, branch: str) -> set[str]:
    said = (why for _, _, why in _moves(repo, f"refs/heads/{branch}"))
    return {name for why in said for name in re.findall(r"^Branch: renamed refs/heads/(\S+) ", why)}


def _moves(repo: Repository, ref: str) -> list[tuple[str, str, str]]:
    """Each from, to and why. `submit` asks, so git is started only where it must be."""
    if os.path.isdir(os.path.join(repo.common_dir, "reftable")):
        asked = ("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "-5000")
        listed = call(repo.common_dir, *asked, ref, "--", ok=(0, 128)).out
        rows = (row.partition(" ") for row in listed.splitlines())
        return [(older[0], newer[0], newer[2]) for newer, older in pairwise(rows)]
    with suppress(FileNotFoundError), open(os.path.join(repo.common_dir, "logs", ref), "rb") as log:
        start = log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
        lines = os.fsdecode(log.read()).split("\n")[bool(start) : -1]
        found = (re.match(r"(\w+) (\w+) [^\t]*\t?(.*)", line) for line in lines)
        return [(move[1], move[2], move[3]) for move in found if move]
    return []
