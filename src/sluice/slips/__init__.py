"""Mistakes with git that no check sees. `submit` sends them back, unless `--allow` names them."""

from collections.abc import Collection
from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.targets import Tip

KINDS = ("markers", "dropped-work", "submodule", "other-target")


class Submitted(NamedTuple):
    repo: Repository
    tip: Tip
    branch: str
    commit: str
    base: str
    """Where it last left the target."""
    own: dict[str, tuple[str, ...]]
    """The commits that the target lacks, newest first, each with its parents."""


def check(submitted: Submitted, allowed: Collection[str]) -> None:
    """Raises SluiceError for the first slip, with its cure."""
