"""The commands under `next:`. An agent runs them as written, from wherever it read them."""

import shlex
from contextlib import suppress
from typing import NamedTuple

from sluice.git import repository
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission


class BranchLocation(NamedTuple):
    """Where a branch is checked out, relative to whoever reads the steps."""

    branch: str
    folder: str | None
    """None if no worktree has it."""
    is_here: bool

    def git(self, *commands: str) -> str:
        """One step, of git commands that name the branch they change."""
        there = f"git -C {shlex.quote(self.folder)} " if self.folder and not self.is_here else ""
        return " && ".join(
            there + each.removeprefix("git ") if there and each.startswith("git ") else each
            for each in commands
        )

    def on_branch(self, command: str) -> str:
        """A command that acts on whichever branch is checked out."""
        if self.folder is None:
            dashes = ["--"] * self.branch.startswith("-")
            return f"{shlex.join(['git', 'switch', *dashes, self.branch])} && {command}"
        if self.is_here or command.startswith("git "):
            return self.git(command)
        return f"(cd {shlex.quote(self.folder)} && {command})"


def locate(s: Submission, reader: Repository | None) -> BranchLocation:
    """Unlike `worktrees.holding`, this starts no git to read the settings."""
    from sluice.git import worktrees

    with suppress(SluiceError, OSError):  # the submitter's worktree may be gone
        if repo := reader or (repository.at(s.worktree) if s.worktree else None):
            own = (repo.worktree, repo.git_dir), (repo.main_worktree(), repo.common_dir)
            for root, git_dir in (*own, *repo.linked_worktrees().items()):
                if root and worktrees.is_on(repo, git_dir, f"refs/heads/{s.branch}"):
                    is_here = reader is not None and root == reader.worktree
                    return BranchLocation(s.branch, root, is_here)
    return BranchLocation(s.branch, None, False)


def after(s: Submission, reader: Repository | None = None) -> list[str]:
    """The steps after its outcome. `reader` is the worktree they will be run from, if known."""
    failure = s.failure
    if not (failure or s.conflict or s.state == "error"):
        return []
    if failure and failure.parent:
        return [f"sluice status {s.number}"]  # which looks at what has become of the parent
    place = locate(s, reader)
    if failure and failure.refusal:
        return [step if step.startswith("git -C ") else place.git(step) for step in failure.cure]
    merge = place.on_branch(f"git merge {shlex.quote(s.target_ref)}")
    inspect, again = read_only(s), s.command
    if s.is_check:
        inspect = [place.on_branch(step) if "--check" in step else step for step in inspect]
        again = place.on_branch(f"sluice check --to {shlex.quote(s.target)}")
    if failure and failure.policy == "old" and failure.cause != "submission":
        again = s._replace(new_policy=True).command
    must_merge = not clashes(s) if s.conflict else failure and failure.ahead and s.run
    return [*inspect, merge, again] if must_merge else [*inspect, again]


def read_only(s: Submission) -> list[str]:
    """The steps that change nothing."""
    failure, log = s.failure, f"sluice log {log_argument(s)}"
    if failure and failure.parent:
        return [f"sluice status {failure.parent}"]
    if failure and failure.refusal:
        return []
    if failure and s.run:
        task = failure.task or ""
        return [f"{log} --task{'=' if task.startswith('-') else ' '}{shlex.quote(task)}"]
    if failure or s.state == "error":
        return [log, "sluice doctor"] if s.run else ["sluice doctor"]
    return []


def log_argument(s: Submission) -> str:
    """The argument that names it to `sluice log`."""
    return "--check" if s.is_check else str(s.number)


def clashes(s: Submission) -> list[str]:
    """Explains a clash of file names, which no merge would fix."""
    if not s.conflict:
        return []
    from sluice.git import name_clashes

    return name_clashes.explain(s.conflict.paths)
