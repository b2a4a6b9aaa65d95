"""Git's settings that would keep sluice out of a repository, or run hooks inside its work."""

import os

import pytest

from sluice.git import config, refs, repository, trees
from sluice.git.landing import land
from sluice.git.process import GitError, require_version
from sluice.model.errors import SluiceError
from tests.git.rig import LINES, aside, clone, on_disk, put, repo, wrap_git
from tests.project import Project


@pytest.mark.parametrize("by_name", [False, True])
def test_hooks_in_config_run_for_a_landing_but_not_for_pins_or_merges(
    project, tmp_path, recent_git, monkeypatch, by_name
):
    if by_name:
        monkeypatch.setattr(config, "version", lambda *_, **__: config.HOOKS_IN_CONFIG)
    project.commit({".gitattributes": "list merge=union", "list": LINES})
    theirs = aside(project, {"list": LINES + "theirs\n"})
    ours, log = project.commit({"list": LINES + "ours\n"}), tmp_path / "hooked"
    project.git("config", "hook.a=b.command", f"echo >> '{log}'")
    for event in ("reference-transaction", "post-checkout", "post-index-change"):
        project.git("config", "--add", "hook.a=b.event", event)
    refs.pin(repo(project), [theirs])
    merged = put(project, ours, theirs).commit
    refs.unpin(repo(project), [theirs])
    assert not log.exists()
    land(repo(project), "main", ours, merged)
    assert log.exists()


def test_another_users_repository_is_entered_once_any_worktree_is_called_safe(project, monkeypatch):
    work, driver, old = project.branch("work"), repo(project), project.tip()
    new, uid = work.tip("HEAD"), os.geteuid()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setattr(os, "geteuid", lambda: uid + 1)
    with pytest.raises(GitError, match="dubious ownership"):
        trees.merge_base(driver, old, new)
    project.git("config", "--global", "safe.directory", str(work.path))
    land(driver, "main", old, put(project, old, new).commit)
    assert "work.txt" in on_disk(project)


def test_a_git_folder_is_entered_only_if_it_has_a_worktree(project, tmp_path, monkeypatch):
    bare, tip = clone(project.path, tmp_path / "bare.git", "--bare"), project.tip()
    apart = Project.create(tmp_path / "apart", f"--separate-git-dir={tmp_path}/elsewhere")
    project.git("config", "--global", "safe.bareRepository", "explicit")
    with pytest.raises(GitError, match=r"safe\.bareRepository"):
        trees.merge_base(repo(bare), tip, tip)
    bare.git("--git-dir=.", "worktree", "add", "../linked", "main")
    linked = Project(tmp_path / "linked")
    land(repo(bare), "main", tip, put(bare, tip, aside(linked, {"new": ""})).commit)
    assert "new" in on_disk(linked)
    monkeypatch.chdir(apart.path)
    assert refs.branches(repository.find()) == ["main"]


def test_git_is_asked_for_its_version_again_only_when_it_has_changed(
    project, tmp_path, monkeypatch
):
    project.policy('[tests]\ncommand = "true"').branch("work")
    project.sluice("pause")
    log = tmp_path / "asked"
    body = f'case "$*" in *" version") echo >> {log};; esac; exec $real "$@"'
    wrapper = wrap_git(tmp_path, monkeypatch, body)
    refs.pin(repo(project), [project.tip()])
    log.unlink()
    project.sluice("submit", "work", "--no-wait")
    assert not log.exists()
    wrapper.write_text("#!/bin/sh\necho git version 2.34.1")
    with pytest.raises(SluiceError, match=r"install git 2\.38"):
        require_version(repo(project).common_dir)
