import json
import os

import pytest

from sluice.git import pre_push, repository
from sluice.model.errors import SluiceError
from tests.fleet import REMOTE, publish
from tests.git.rig import hook, script, wrap_git
from tests.policies import policy
from tests.project import TOOLS


@pytest.fixture
def remote(project):
    return publish(project.policy(policy(main=REMOTE, unit="true")))


@pytest.fixture
def work(project, remote):
    return project.branch("work")


@pytest.fixture
def new_git(monkeypatch):
    assert (TOOLS / "git/bin/git").exists()
    monkeypatch.setenv("PATH", str(TOOLS / "git/bin"), prepend=os.pathsep)


def run(work):
    pre_push.run(repository.find(str(work.path)), "origin", "work", work.tip("HEAD"))


def test_a_refusal_queues_nothing_and_spoils_no_json(project, remote, work):
    hook(project, "pre-push", "echo found a key; exit 3")
    before, done = remote.git("for-each-ref"), work.sluice("submit", "--json", code=2)
    assert done.stderr == "found a key\n"
    assert json.loads(done.stdout)["error"]["message"] == (
        "the pre-push hook refused work (exit 3), so nothing was queued or sent to origin. "
        "Mend what it printed on standard error, and submit again"
    )
    assert project.json("status", "main")["queue"] == []
    assert remote.git("for-each-ref") == before


def test_it_runs_once_for_a_landing(project, work, tmp_path):
    hook(project, "pre-push", f"echo ran >>{tmp_path}/seen")
    assert work.json("submit")["state"] == "landed"
    assert (tmp_path / "seen").read_text() == "ran\n"


@pytest.mark.parametrize("git", ["system", "new"])
def test_the_hook_sees_what_a_push_shows_it(project, remote, work, tmp_path, request, git):
    if git == "new":
        request.getfixturevalue("new_git")
    project.git("config", "core.hooksPath", ".husky/_")
    project.git("config", "remote.origin.pushurl", f"file://{remote.path}")
    body = f'{{ echo "$# $1 $2 $PWD $GIT_DIR $GIT_EXEC_PATH"; cat; }} >>{tmp_path}/seen\n'
    script(work.path / ".husky/_/pre-push", "").write_text(body)  # git runs one with no #!
    for moved in (True, True, False):  # a new branch, a known one, and one that is up to date
        if moved:
            work.commit({})
        run(work)
        ours = (tmp_path / "seen").read_text()
        work.git("push", "origin", "work")
        assert (tmp_path / "seen").read_text() == ours * 2
        (tmp_path / "seen").unlink()


def test_a_hook_in_an_included_config_runs(project, work, tmp_path, new_git):
    text = '[hook "scan"]\nevent = pre-push\ncommand = "! grep -q refs/heads/work; exit #"\n'
    (tmp_path / "more").write_text(text)
    project.git("config", "--global", "include.path", str(tmp_path / "more"))
    with pytest.raises(SluiceError, match="hook refused work"):
        run(work)


def test_a_hook_that_is_not_executable_is_ignored(project, work):
    hook(project, "pre-push", "exit 1").chmod(0o644)
    run(work)


def test_no_large_file_leaves_before_the_hook_refuses(project, remote, work):
    project.git("lfs", "install", "--local")
    project.git("remote", "set-url", "origin", f"file://{remote.path}")
    work.commit({".gitattributes": "*.bin filter=lfs\n", "secret.bin": "key"})
    hook(project, "pre-push", 'git lfs pre-push "$@" && exit 7')
    with pytest.raises(SluiceError, match="exit 7"):
        run(work)
    assert not (remote.path / "lfs/objects").exists()


def test_a_hook_that_calls_sluice_does_not_start_itself(project, work, tmp_path):
    seen = tmp_path / "seen"
    hook(project, "pre-push", f"test ! -e {seen} && touch {seen} && sluice submit --no-wait")
    run(work)


def test_with_no_hook_git_is_not_started(work, tmp_path, monkeypatch):
    commit = work.tip("HEAD")
    wrap_git(tmp_path, monkeypatch, f"touch {tmp_path}/called")
    pre_push.run(repository.find(str(work.path)), "origin", "work", commit)
    assert not (tmp_path / "called").exists()
