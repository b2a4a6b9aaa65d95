"""What `doctor` says of locks."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.project import TOOLS, Project

POLICY = '[tasks.unit]\nrun = "true"'


def problems(project):
    return project.json("doctor", code=2)["problems"]


def test_a_locked_queue_is_not_called_damaged(project):
    project.policy(POLICY).sluice("pause")
    with closing(sqlite3.connect(project.path / ".git/sluice/queue.db")) as other:
        other.execute("PRAGMA locking_mode = EXCLUSIVE")
        other.execute("BEGIN EXCLUSIVE")
        [problem] = problems(project)

    assert (problem["kind"], problem["next"]) == ("store-unusable", [])
    assert "database is locked" in problem["message"]


@pytest.mark.parametrize("git_dir", [".git", ".git/worktrees/landing"])
def test_a_stale_reftable_lock_is_found(tmp_path, monkeypatch, git_dir):
    monkeypatch.setenv("PATH", f"{TOOLS}/git/bin", prepend=os.pathsep)
    project = Project.create(tmp_path / "repo", "--ref-format=reftable").policy(POLICY)
    project.git("switch", "-qc", "other")
    project.git("worktree", "add", "-q", str(tmp_path / "landing"), "main")
    (lock := project.path / git_dir / "reftable/tables.list.lock").touch()
    project.sluice("doctor")
    os.utime(lock, (1, 1))

    assert [(p["kind"], p["next"]) for p in problems(project)] == [("stale-lock", [f"rm {lock}"])]
