"""What the tests of slips share."""

import subprocess

from sluice.git import refs, repository, targets, trees
from sluice.model.errors import SluiceError
from sluice.queue.slips import checks as slips


def slip(worktree, branch=None, to=None, allow=()):
    """What `submit` would refuse the branch with, or None."""
    repo = repository.find(str(worktree.path))
    branch, tip = branch or refs.current_branch(repo), targets.choose(repo, to)
    commit = refs.resolve(repo, f"refs/heads/{branch}")
    base, own = (
        trees.merge_base(repo, tip.commit, commit),
        trees.own_commits(repo, commit, tip.commit),
    )
    try:
        slips.check(slips.Submitted(repo, tip, branch, commit, base, own), allow)
    except SluiceError as error:
        return error
    return None


def follow(worktree, steps):
    """Run each step as written, and return what the last one printed."""
    assert steps
    for step in steps:
        assert "--allow" not in step
        done = subprocess.run(step, shell=True, cwd=worktree.path, capture_output=True, text=True)
        assert done.returncode == 0, f"{step}: {done.stdout}{done.stderr}"
    return done.stdout


def edit(worktree, files=None, **lines):
    """Commit `files`, and `text` with `l3="x"` as its line 3."""
    text = (worktree.path / "text").read_text().split("\n")
    for name, line in lines.items():
        text[int(name[1:])] = line
    return worktree.commit({"text": "\n".join(text), **(files or {})})
