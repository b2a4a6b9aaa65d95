import os
import shutil

import pytest

from sluice.git import repository, transaction
from sluice.git.landing import Held, Moved, land
from tests.git.rig import FILE_CLONES, aside, attempt, clone, hook, litter, on_disk, put, repo
from tests.project import Project


def lands(project, files, *followers):
    new = aside(project, files)
    land(repo(project), "main", project.tip(), new)
    assert project.tip() == new
    assert not litter(project)
    for worktree in followers:
        assert worktree.git("status", "--porcelain") == ""


def held(project, new, reason, worktree=None):
    worktree = worktree or project

    def state():
        return project.tip(), on_disk(worktree), worktree.git("ls-files", "-s"), litter(project)

    before = state()
    with pytest.raises(Held, match=reason):
        land(repo(project), "main", before[0], new)
    assert state() == before


def linked(project, name, *options):
    path = project.path.with_name(name)
    project.git("worktree", "add", "-qf", *options, str(path), "main")
    return Project(path)


def test_files_follow_and_unrelated_edits_survive(project):
    project.commit({"edited": "", "staged": "", "gone": "", "file": "", "folder/x": ""})
    project.write({"edited": "mine", "staged": "mine", "untracked": "mine", "new/mine": ""})
    project.git("add", "staged")
    before = project.git("status", "--porcelain", "-uall")
    swap = {"file": None, "file/x": "1", "folder": "2", "gone": None}
    lands(project, {"README": "new", "new/-é *\n\udcff": "3", **swap})
    assert project.git("status", "--porcelain", "-uall") == before
    assert (project.path / "README").read_text() == "new"
    assert "sluice: land" in project.git("reflog", "-1", "HEAD")


def test_a_target_that_has_moved_is_left_alone(project):
    old, new = project.tip(), aside(project, {"README": "new"})
    moved = project.commit({"other": ""})
    for edits in ({}, {"README": "in the way too"}):
        project.write(edits)
        with pytest.raises(Moved):
            land(repo(project), "main", old, new)
    with pytest.raises(Moved):
        land(repo(project), "deleted", old, new)
    assert (project.tip(), litter(project)) == (moved, [])


@pytest.mark.parametrize(
    ("local", "command", "landing"),
    [
        ({"README": "mine"}, None, {"README": "new"}),
        ({"README": "mine"}, None, {"README": None}),
        ({"README": "mine"}, "add README", {"README": "new"}),
        ({"README": "mine"}, "update-index --assume-unchanged README", {"README": "new"}),
        ({"README": "mine"}, "update-index --skip-worktree README", {"README": "new"}),
        ({}, "rm --cached README", {"README": None}),
        ({"db": "mine"}, None, {"db": "new"}),
        ({"db": "mine"}, "add -N db", {"db": ""}),
        ({"db.ignored": "mine"}, None, {"db.ignored": "new"}),
        ({"db.ignored": "mine"}, None, {"db.ignored/deep/file": "new"}),
        ({"db/deep/x.ignored": "mine"}, None, {"db": "new"}),
        ({"src/x.ignored": "mine"}, None, {"src": "now a file"}),
    ],
)
def test_local_files_in_the_way_hold_it(project, local, command, landing):
    project.commit({".gitignore": "*.ignored", "src/a": ""})
    project.write(local)
    if command:
        project.git(*command.split())
    held(project, aside(project, landing | {"another": ""}), next(iter(local or landing)))


def test_an_ignored_link_to_a_folder_is_in_the_way(project, tmp_path):
    project.commit({".gitignore": "data"})
    (project.path / "data").symlink_to(tmp_path / "home")
    held(project, aside(project, {"data/file": ""}), "data")


def test_what_only_looks_edited_is_not_in_the_way(project):
    project.commit({"touched": "", "deleted": "", "alike": ""})
    project.write({"alike": "new", "deleted": None})
    project.git("add", "alike")
    os.utime(project.path / "touched", (1, 1))
    (project.path / "empty/folders").mkdir(parents=True)
    lands(project, dict.fromkeys(["touched", "deleted", "alike", "empty"], "new"), project)


def test_an_edit_is_found_among_many_changes(project):
    project.write({"README": "mine"})
    many = {f"f{n}": "" for n in range(150)}
    held(project, aside(project, many | {"README": "new"}), "README")
    lands(project, many)


@pytest.mark.parametrize(
    "command", ["merge side", "cherry-pick side", "rebase side", "rebase --apply side", "bisect"]
)
def test_an_operation_in_progress_holds_it(project, command):
    project.git("branch", "side", aside(project, {"README": "side"}))
    for text in "123":
        project.commit({"README": text})
    attempt(project, *command.replace("bisect", "bisect start main main~3").split())
    held(project, aside(project, {"new": ""}), f"a {command.split()[0]} of main is in progress")


def test_a_hook_that_refuses_holds_it_in_its_own_words(project):
    project.git("config", "core.hooksPath", ".hooks")
    hook(project, "reference-transaction", "echo 'frozen until Monday' >&2; exit 1")
    held(project, aside(project, {"README": "new"}), "frozen until Monday")


@pytest.mark.parametrize("edit", [": > README", "echo mine > db"])
def test_an_edit_made_while_a_hook_runs_is_kept(project, edit):
    project.commit({".gitignore": "db"})
    hook(project, "reference-transaction", f"[ $1 != prepared ] || {edit}")
    with pytest.raises(Held):
        land(repo(project), "main", project.tip(), aside(project, {"README": "new", "db": "new"}))
    files = on_disk(project)
    assert (files["README"], files.get("db")) in ((b"", None), (b"hello\n", b"mine\n"))


def test_a_hook_that_hangs_holds_it(project, monkeypatch):
    monkeypatch.setattr(transaction, "HOOK_TIMEOUT", 0.3)
    hook(project, "reference-transaction", "sleep 500")
    held(project, aside(project, {"README": "new"}), "no answer")


def test_a_hook_that_is_loud_and_leaves_a_daemon_does_not(project):
    hook(project, "reference-transaction", "seq 50000; sleep 500 &")
    lands(project, {"README": "new"}, project)


@pytest.mark.parametrize("name", ["index.lock", "HEAD.lock", "refs/heads/main.lock"])
def test_anothers_lock_is_named_and_kept(project, name):
    new = aside(project, {"README": "new"})
    (lock := project.path / ".git" / name).write_text(new if "main" in name else "")
    held(project, new, f"the lock {lock} is in the way")


def test_a_filter_that_fails_midway_leaves_everything_as_it_was(project):
    project.commit({"a": "old", "gone": "old", "z": "old"})
    project.git("config", "filter.f.smudge", "grep -v new")
    project.git("config", "filter.f.clean", "cat")
    project.git("config", "filter.f.required", "true")
    project.commit({".gitattributes": "z filter=f", "z": "old\n"})
    held(project, aside(project, {"a": "new", "b/c": "new", "gone": None, "z": "new"}), "smudge")


def test_every_worktree_on_the_target_moves_or_none_does(project):
    second, other = linked(project, "second"), project.branch("other")
    second.git("update-index", "--assume-unchanged", "README")
    second.write({"README": "only git itself finds this edit"})
    held(project, aside(project, {"README": "new"}), "README")
    lands(project, {"new": ""}, project, second, other)
    assert not (other.path / "new").exists()


def test_a_missing_worktree_holds_it_only_if_locked(project):
    project.git("switch", "-qc", "elsewhere")
    lands(project, {"checked out nowhere": ""}, project)
    shutil.rmtree(linked(project, "away", "--lock").path)
    held(project, aside(project, {"new": ""}), "locked and missing")
    project.git("worktree", "unlock", "away")
    lands(project, {"new": ""}, project)


def test_an_alias_of_the_target_moves_with_it(project):
    project.git("symbolic-ref", "refs/heads/master", "refs/heads/main")
    project.git("symbolic-ref", "HEAD", "refs/heads/master")
    lands(project, {"new": ""}, project)


def test_a_bare_repository_with_linked_worktrees(project, tmp_path):
    bare = clone(project.path, tmp_path / "bare.git", "--bare")
    lands(bare, {"a": ""})
    lands(bare, {"b": ""}, linked(bare, "checkout"))


def test_a_separate_git_folder_is_followed_once_its_worktree_is_known(tmp_path):
    project = Project.create(tmp_path / "repo", f"--separate-git-dir={tmp_path}/elsewhere")
    held(project, aside(project, {"new": ""}), "does not record where")
    repository.find(str(project.path)).make_state_dir()
    lands(project, {"new": ""}, project)


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_worktree_stays_sparse(project, index):
    project.commit({"in/a": "", "out/a": ""})
    project.git("sparse-checkout", "set", index, "in")
    lands(project, dict.fromkeys(["in/a", "in/b", "out/a", "out/b"], "new"), project)
    assert set(on_disk(project)) == {"README", "in", "in/a", "in/b"}


def test_sha256_with_a_split_index_and_strict_settings(tmp_path, home):
    project = Project.create(tmp_path / "répo sitory", "--object-format=sha256")
    project.git("config", "core.splitIndex", "true")
    project.commit({"a": ""})
    project.git("config", "--global", "safe.bareRepository", "explicit")
    made = put(project, project.tip(), aside(project, {"b": ""}, "main~"), "rebase")
    land(repo(project), "main", project.tip(), made.commit)
    assert (project.git("status", "-s"), set(on_disk(project))) == ("", {"README", "a", "b"})


def test_large_files_are_written_out(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"a.bin": "old"})
    work = project.branch("work", {"a.bin": "large"})
    land(repo(project), "main", project.tip(), work.tip("HEAD"))
    assert (project.path / "a.bin").read_text() == "large"


def test_a_submodule_keeps_its_files_and_can_be_landed_in(project, tmp_path):
    source = Project.create(tmp_path / "library")
    project.git(*FILE_CLONES, "submodule", "add", str(source.path), "lib")
    project.git("config", "submodule.recurse", "true")
    project.commit({})
    library = Project(project.path / "lib")
    lands(library, {"new": ""}, library)
    library.write({"README": "mine"})
    pointer = aside(library, {"README": "new"})
    lands(project, {"lib": ("160000", pointer)})
    assert project.tip(":lib") == pointer
    held(project, aside(project, {"lib": "now a file"}), "lib/README")
    lands(project, {"lib": None})
    assert (library.path / "README").read_text() == "mine"


def test_the_variables_of_a_calling_hook_mislead_nothing(project, monkeypatch):
    other, old, new = project.branch("other"), project.tip(), aside(project, {"new": ""})
    driver = repo(project)
    with monkeypatch.context() as inside:
        inside.setenv("GIT_DIR", other.git("rev-parse", "--absolute-git-dir"))
        inside.setenv("GIT_INDEX_FILE", "nowhere")
        inside.setenv("GIT_ICASE_PATHSPECS", "1")
        land(driver, "main", old, new)
    assert (project.tip(), project.git("status", "-s"), other.git("status", "-s")) == (new, "", "")
