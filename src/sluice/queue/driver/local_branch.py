"""Where the truth is on a remote, lets the local branch catch up."""

from sluice.git import remote, targets
from sluice.git.repository import Repository


def bring_local_branch(repo: Repository, name: str, fetch: bool) -> str | None:
    """Returns why it cannot, if that would not be safe."""
    tip = targets.read(repo, name)
    if not tip.remote:
        return None
    commit = remote.fetch_tip(repo, tip.remote, name) if fetch else tip.commit
    return remote.follow(repo, name, commit or tip.commit)
