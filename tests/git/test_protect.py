import pytest

from sluice.git import protect, remote
from sluice.git.landing import land
from sluice.model.errors import SluiceError
from tests.git.rig import aside, attempt, clone, hook, on_disk, repo, script
from tests.project import Project


def guard(project, upstream=None):
    return protect.install(repo(project), {"main": upstream})


def refused(project, *command):
    before, done = project.tip(), attempt(project, *command or ("commit", "--allow-empty", "-mx"))
    assert project.tip() == before
    return done.returncode != 0 and "sluice submit" in done.stderr


def test_the_command_is_idempotent_and_can_be_undone(project):
    assert project.json("protect", code=2)["error"]["kind"] == "no-policy"
    project.policy('[tests]\ncommand = "true"\n')
    hooks = set((project.path / ".git/hooks").iterdir())
    assert "Only the queue can move main" in project.sluice("protect").stdout
    assert project.json("protect")["targets"] == ["main"]
    assert protect.is_protected(repo(project))
    assert refused(project)
    assert project.json("protect", "--remove")["targets"] == []
    assert not protect.is_protected(repo(project))
    assert set((project.path / ".git/hooks").iterdir()) == hooks
    project.commit({})


@pytest.mark.parametrize("packed", [False, True])
def test_every_way_of_moving_or_deleting_the_target_is_refused(project, packed):
    tip = project.commit({})
    work = project.branch("work")
    project.git("switch", "-q", "--detach")
    guard(project)
    if packed:
        project.git("pack-refs", "--all")
    for command in (
        "branch -f main work",
        "branch -D main",
        "branch -m main other",
        "branch -M work main",
        f"update-ref -d refs/heads/main {tip}",
        "fetch . work:main",
        "push . work:main",
        "switch -C main",
    ):
        assert refused(work, *command.split()), command
    assert project.git("reflog", "main") != ""
    assert "Work on work" in project.git("reflog", "work")
    project.git("branch", "-m", "work", "renamed")


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("merge work", "reset --merge"),
        ("merge --no-ff work", "reset --merge"),
        ("cherry-pick work", "reset --merge"),
        ("reset --hard work", "reset --merge"),
        ("rebase work", "rebase --abort"),
    ],
)
def test_the_advice_after_a_refusal_puts_the_files_back(project, command, advice):
    project.git("branch", "work", aside(project, {"README": "work", "new": ""}))
    guard(project)
    before = on_disk(project)
    assert refused(project, *command.split())
    project.git(*advice.split())
    assert (on_disk(project), project.git("status", "-sb")) == (before, "## main")
    land(repo(project), "main", project.tip(), project.tip("work"))


def test_ordinary_work_and_upkeep_go_on(project, tmp_path):
    project.git("remote", "add", "origin", str(clone(project.path, tmp_path / "other").path))
    guard(project)
    project.write({"README": "edited"})
    for command in (
        "stash",
        "reset --hard",
        "fetch origin",
        "gc",
        "switch -c main2",
        "commit --allow-empty -mx",
        f"worktree add {tmp_path}/second main",
        "pack-refs --all",
    ):
        done = attempt(project, *command.split())
        assert (done.returncode, "sluice:" in done.stderr) == (0, False), command
    second = Project(tmp_path / "second")
    assert refused(second)
    assert attempt(second, "merge", "main2", env={"SLUICE_UNPROTECTED": "1"}).returncode == 0
    assert remote.follow(repo(project), "main", aside(project, {"a": ""})) is None
    project.git("gc")


def test_a_local_branch_may_follow_a_remote_target(project, tmp_path):
    local = clone(project.path, tmp_path / "local")
    guard(local, "origin")
    tip = project.commit({"a": ""})
    local.git("pull", "-q")
    assert local.tip() == tip
    assert refused(local)


def test_other_refs_start_no_program(project):
    (path,) = guard(project).hooks
    update = f"{'0' * 40} {'1' * 40} refs/heads/work\n"
    done = project._run([str(path), "prepared"], update, {"PATH": "/nowhere"})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", ['$(basename "$0")', "reference-transaction"])
def test_a_hook_that_was_there_keeps_its_name_input_and_veto(project, tmp_path, name):
    body = f'[ $1 != prepared ] || ! sed "s|.* |{name} |" | tee -a {tmp_path}/seen | grep -q veto'
    theirs = hook(project, "reference-transaction", body)
    text = theirs.read_text()
    guard(project)
    guard(project)
    project.git("tag", "fine")
    assert (tmp_path / "seen").read_text() == "reference-transaction refs/tags/fine\n"
    assert attempt(project, "tag", "veto").returncode
    assert refused(project)
    protect.remove(repo(project))
    assert theirs.read_text() == text


def test_a_hook_manager_that_writes_over_it_is_noticed(project):
    guard(project)
    hook(project, "reference-transaction", "true")
    assert not protect.is_protected(repo(project))
    guard(project)
    assert refused(project)


def test_hooks_kept_in_the_project_cover_each_worktree_and_dirty_none(project):
    script(project.path / ".githooks/pre-commit", "true")
    project.commit({})
    project.git("config", "core.hooksPath", ".githooks")
    work, exclude = project.branch("work"), (project.path / ".git/info/exclude").read_text()
    covers_new = guard(project).covers_new_worktrees
    assert refused(project)
    assert refused(work, "update-ref", "refs/heads/main", "work")
    assert project.git("status", "-s") + work.git("status", "-s") == ""
    late = project.branch("late")
    assert protect.is_protected(repo(project)) == covers_new
    assert not covers_new or refused(late, "update-ref", "refs/heads/main", "late")
    protect.remove(repo(project))
    assert project.git("status", "-s", "--ignored") == ""
    assert (project.path / ".git/info/exclude").read_text() == exclude
    project.commit({})


def test_a_tracked_hook_is_never_changed(project):
    theirs = script(project.path / "hooks/reference-transaction", "true")
    project.commit({})
    project.git("config", "core.hooksPath", str(theirs.parent))
    with pytest.raises(SluiceError, match="tracked file"):
        guard(project)
    assert project.git("status", "-s", "--ignored") == ""


def test_a_hooks_folder_that_repositories_share_guards_only_those_that_ask(project, tmp_path):
    project.git("config", "--global", "core.hooksPath", "~/hooks")
    guard(project)
    other = Project.create(tmp_path / "other")
    other.commit({})
    guard(other)
    protect.remove(repo(other))
    other.commit({})
    assert refused(project)
