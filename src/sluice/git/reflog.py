"""Reads a reflog, for the commits that a ref may have left behind and for its old names."""

import os
import re
from contextlib import suppress
from itertools import pairwise

from sluice.git.process import call
from sluice.git.repository import Repository

_LAST_BYTES = 1024 * 1024
_FAST_FORWARD = r"sluice: land|commit(?! \(amend)|cherry-pick|revert|merge |.*: [Ff]ast-forward$"


def former_values(repo: Repository, ref: str) -> set[str]:
    """What it held before each recorded move that may not have been a fast-forward."""
    entries = _entries(repo, ref)
    return {old for old, _, why in entries if old.strip("0") and not re.match(_FAST_FORWARD, why)}


def made_on(repo: Repository, branch: str) -> set[str]:
    entries = _entries(repo, f"refs/heads/{branch}")
    return {new for _, new, why in entries if why.startswith(("commit", "cherry-pick", "revert"))}


def former_names(repo: Repository, branch: str) -> set[str]:
    log = "\n".join(why for _, _, why in _entries(repo, f"refs/heads/{branch}"))
    return set(re.findall(r"(?m)^Branch: renamed refs/heads/(\S+) ", log))


def _entries(repo: Repository, ref: str) -> list[tuple[str, str, str]]:
    """Each entry's old value, new value and message. `submit` calls this, so it avoids git."""
    if repo.has_reftable():
        log_args = ("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "-5000")
        listed = call(repo.common_dir, *log_args, ref, "--", ok=(0, 128)).out
        rows = (row.partition(" ") for row in listed.splitlines())
        return [(older[0], newer[0], newer[2]) for newer, older in pairwise(rows)]
    with suppress(FileNotFoundError), open(os.path.join(repo.common_dir, "logs", ref), "rb") as log:
        start = log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
        lines = os.fsdecode(log.read()).split("\n")[bool(start) : -1]
        found = (re.match(r"(\w+) (\w+) [^\t]*\t?(.*)", line) for line in lines)
        return [(entry[1], entry[2], entry[3]) for entry in found if entry]
    return []
