"""What people do to a history."""

import subprocess


def revert(project, landed, *options):
    """Revert a landing as an operator would, straight on the target."""
    span = f"{project.tip(landed['onto'])}..{landed['landed_as']}"
    project.git("revert", "--no-edit", "-m", "1", "--first-parent", *options, span)


def land(branch):
    """The outcome, with the tip that it landed on."""
    onto = branch.tip("main")
    return branch.json("submit") | {"onto": onto}


def follow(worktree, steps):
    """Run the commands under `next:`, as an agent would."""
    for step in steps:
        done = subprocess.run(step, shell=True, cwd=worktree.path, capture_output=True, text=True)
        assert done.returncode == 0, f"{step}: {done.stdout}{done.stderr}"


def content(project, path):
    return project.git("show", f"main:{path}") if path in project.files() else None
