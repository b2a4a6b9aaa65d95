"""Types and constants for all kinds of slip."""

from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.git.targets import Tip

MARKER = r"^(<{4,}|>{4,}|\|{4,}) "
"""How a conflict marker of any usual size starts. `=======` alone is also an underline."""

SEARCH_ENV = {"GIT_INDEX_FILE": "", "LC_ALL": "C"}
"""Git takes no attributes from the main worktree's index, and matches bytes, which is faster."""


class Submitted(NamedTuple):
    repo: Repository
    tip: Tip
    branch: str
    commit: str
    base: str
    """Its merge base with the target."""
    own: dict[str, tuple[str, ...]]
    """The commits that the target lacks, newest first, each with its parents."""


class Slip(NamedTuple):
    message: str
    steps: list[str]
