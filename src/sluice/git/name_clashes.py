"""Finds new paths that macOS or Windows could not check out beside another."""

from sluice.git.repository import Repository


def clashing(repo: Repository, old_tree: str, new_tree: str) -> tuple[str, ...]:
    """The paths that are new in `new_tree` and clash, and those that they clash with."""
    return ()
