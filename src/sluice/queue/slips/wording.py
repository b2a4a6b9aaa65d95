"""Words a slip's paths and commands so that they are safe to print, and to run as written."""

import os
import shlex
from collections.abc import Iterable, Sequence

from sluice.git import worktrees
from sluice.git.process import git
from sluice.model.text import listing, one_line
from sluice.queue.slips.model import Slip, Submitted


def names(items: Iterable[str]) -> str:
    return listing([one_line(item) for item in items], 10)


def command(*words: str) -> str:
    return " ".join(map(_quoted, words))


def with_steps(
    submitted: Submitted, message: str, steps: Sequence[Sequence[str]], branch: str | None = None
) -> Slip:
    """`steps` are git commands to run on the submitted branch. `branch` is where they end up."""
    repo = submitted.repo
    if (folder := worktrees.holding(repo, submitted.branch)) is None:
        if (folder := repo.worktree) is None:
            return Slip(f"{message} Check the branch out, and submit there for the commands.", [])
        steps = [("switch", "--", submitted.branch), *steps]
    there = ("git",) if folder == os.getcwd() else ("git", "-C", folder)
    # The steps commit, and must not take along or disturb work that is not finished.
    if git(folder, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all"):
        first = "Commit the worktree's edits first, and submit again for the commands."
        return Slip(f"{message} {first}", [command(*there, "status")])
    fix = " && ".join(command(*there, *step) for step in steps)
    return Slip(message, [fix, resubmit(submitted, branch)])


def resubmit(submitted: Submitted, branch: str | None = None) -> str:
    branch, to = branch or submitted.branch, ("--to", submitted.tip.target)
    words = (*to, "--", branch) if branch.startswith("-") else (branch, *to)
    return command("sluice", "submit", *words)


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Printed as it is, a line break would end the command and start another.
    escapes = "".join(f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"\"$(printf '{escapes}')\""
