"""Small policies, and the moves that most queue tests make."""

import json

from tests.project import eventually

NO_BAD_FILES = "! ls bad* 2>/dev/null"
"""Fails, and names the files, if a branch whose name starts with `bad` is in the tree."""


def policy(tests="", main="", **tasks):
    """Each task is a command, or a table of its settings."""
    text = f"[tests]\n{tests}\n[branches.main]\n{main}\n"
    for name, task in tasks.items():
        settings = task if isinstance(task, dict) else {"run": task}
        text += f"[tasks.{json.dumps(name, ensure_ascii=False)}]\n"
        text += "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items())
    return text


def submit_together(project, *branches):
    """Queue the branches while the target is paused, so that one round meets them all."""
    project.sluice("pause")
    numbers = [project.json("submit", branch, "--no-wait")["number"] for branch in branches]
    project.sluice("resume")
    return numbers


def outcomes(project, numbers):
    return [project.json("wait", number, code=None) for number in numbers]


def states(project, numbers):
    return [outcome["state"] for outcome in outcomes(project, numbers)]


def why(project, number, text):
    """Wait until a submission's reason for waiting holds `text`."""
    return eventually(
        lambda: text in (found := project.json("status", number)["why"] or "") and found
    )


def lines(path):
    return path.read_text().splitlines() if path.exists() else []
