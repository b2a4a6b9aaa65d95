"""Tells which tasks may read a changed path, by the input globs that they declare to a runner.

Each runner has a dialect of its own, so a glob is widened to a pattern that matches at least as
much in all of them.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from sluice.git.trees import TreeChange
from sluice.model.patterns import Matcher


def readers(inputs: Mapping[str, Iterable[str]], changes: Collection[TreeChange]) -> set[str]:
    """`inputs` has each task's globs, from the root. One that names a folder covers all in it."""
    if not changes:
        return set()
    matcher = Matcher(
        {
            task: [_widened(glob) for glob in globs if not glob.startswith("!")]
            for task, globs in inputs.items()
        }
    )
    answers = {matcher.matching(change.path) for change in changes}
    answers |= {matcher.matching_inside(change.path) for change in changes if change.may_hold_files}
    return set().union(*answers)


def _widened(glob: str) -> str:
    simple = re.sub(r"\{[\w.,-]*\}", "*", glob)
    # From the first segment with any rarer syntax, anything may follow.
    fixed = re.split(r"[^/]*[{(<\[$\\]", simple)[0].strip("/")
    return "*" if fixed in ("", ".") else f"/{fixed}"
