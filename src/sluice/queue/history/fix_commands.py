"""The commands that rebuild a branch. An agent runs them as written, from wherever it is."""

import shlex
from collections.abc import Sequence

from sluice.git import worktrees
from sluice.git.repository import Repository
from sluice.model.records import Submission


def rebase(repo: Repository, s: Submission, cut: str) -> list[str]:
    """Drops `cut` and its ancestors."""
    return [_git(repo, s, "rebase", "--onto", s.target_ref, cut[:12], s.branch), s.command]


def cherry_pick(
    repo: Repository, s: Submission, tip: str, picks: Sequence[Sequence[str]]
) -> list[str]:
    """Starts a new branch from the target. Each of `picks` is one cherry-pick's arguments."""
    fresh = f"{s.branch}-on-{tip[:7]}"
    return [
        _git(repo, s, "switch", "--no-track", "-c", fresh, s.target_ref),
        *(_git(repo, s, "cherry-pick", *pick) for pick in picks),
        s._replace(branch=fresh).command,
    ]


def _git(repo: Repository, s: Submission, *words: str) -> str:
    folder = worktrees.holding(repo, s.branch)
    return shlex.join(["git", *(("-C", folder) if folder and folder != s.worktree else ()), *words])
