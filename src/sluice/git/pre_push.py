"""Runs the user's pre-push hook, as a `git push` of the branch would."""

from sluice.git.repository import Repository


def run(repo: Repository, remote: str, branch: str, commit: str) -> None:
    """Raises SluiceError if the hook refuses."""
