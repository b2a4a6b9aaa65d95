"""Conflict markers that the branch adds."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sluice.git.process import batches, git
from sluice.git.repository import Repository
from sluice.model.text import one_line
from sluice.queue.slips import wording
from sluice.queue.slips.model import MARKER, SEARCH_ENV, Slip, Submitted
from sluice.queue.slips.scratch import scratch_repo

_DEFAULT_SIZE = 7


class _Marker(NamedTuple):
    line: int
    text: str


def find(submitted: Submitted, suspects: list[str]) -> Slip | None:
    repo = submitted.repo
    if not (now := _markers(repo, submitted.commit, suspects)):
        return None
    before = _markers(repo, submitted.base, suspects)
    # After a landing by squash, the target has work that the base lacks.
    landed = _markers(repo, submitted.tip.commit, list(now))
    moved: Counter[str] = Counter()
    for path, markers in before.items():
        moved.update(_texts(markers) - _texts(now.get(path, [])))
    with scratch_repo(repo) as scratch:
        sizes = scratch.attribute(submitted.commit, "conflict-marker-size", now)
    found = {}
    for path in now:
        size = int(sizes[path]) if sizes[path].isdecimal() else _DEFAULT_SIZE
        new, old, on_target = (_of_size(side.get(path, []), size) for side in (now, before, landed))
        if len(new) > max(len(old), len(on_target)):
            added = _texts(new) - _texts(old)
            if left := added - moved:
                found[path] = next(marker.line for marker in new if marker.text in left)
            moved.subtract(added - left)
    if not found:
        return None
    places = wording.names(f"{path}:{line}" for path, line in found.items())
    message = (
        f"{one_line(submitted.branch)} adds conflict markers at {places}. "
        "Finish resolving each conflict, commit, and submit again."
    )
    show = ("git", "grep", "-nE", MARKER, submitted.commit[:12], "--")
    paths = next(batches([f":(top,literal){path}" for path in found]))
    return Slip(message, [wording.command(*show, *paths)])


def _markers(repo: Repository, commit: str, paths: Sequence[str]) -> dict[str, list[_Marker]]:
    found = defaultdict(list)
    options = ("-n", "-z", "-I", "-E", "--no-color", "--no-column", "--no-recurse-submodules")
    for batch in batches(paths):
        grep = ("grep", *options, MARKER, commit, "--", *batch)
        # 128 is a partial clone that cannot fetch a file, which then counts as having none.
        output = git(repo.common_dir, "--literal-pathspecs", *grep, env=SEARCH_ENV, ok=(0, 1, 128))
        for path, line, text in re.findall(rf"{commit}:([^\0]*)\0(\d+)\0(.*)\n?", output):
            found[path].append(_Marker(int(line), text.rstrip()))
    return found


def _of_size(markers: list[_Marker], size: int) -> list[_Marker]:
    # Git makes them one longer in a file that both sides renamed.
    return [m for m in markers if len(m.text.partition(" ")[0]) in (size, size + 1)]


def _texts(markers: list[_Marker]) -> Counter[str]:
    return Counter(marker.text for marker in markers)
