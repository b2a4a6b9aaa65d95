import os
import shutil

import pytest

from sluice.git import repository, transaction
from sluice.git.landing import Held, Moved, land
from tests.git.rig import (
    AGAINST_ATTRIBUTES,
    FILE_CLONES,
    MIXED,
    aside,
    attempt,
    clone,
    commit_against_attributes,
    hook,
    litter,
    on_disk,
    put,
    repo,
    wrap_git,
)
from tests.project import Project


def lands(project, files, *followers):
    new = aside(project, files)
    land(repo(project), "main", project.tip(), new)
    assert project.tip() == new
    assert not litter(project)
    for worktree in followers:
        assert worktree.git("status", "--porcelain") == ""


def held(project, new, reason, worktree=None, unwritable=None):
    worktree = worktree or project

    def state():
        return project.tip(), on_disk(worktree), worktree.git("ls-files", "-s"), litter(project)

    before = state()
    with pytest.raises(Held, match=reason) as raised:
        land(repo(project), "main", before[0], new)
    assert state() == before
    assert getattr(raised.value, "paths", None) == unwritable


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


@pytest.mark.parametrize("rule", AGAINST_ATTRIBUTES)
def test_a_file_committed_against_its_attributes_holds_nothing_until_edited(project, rule):
    commit_against_attributes(project, rule, "a.txt", "b/c.txt")
    new, file = aside(project, {"a.txt": "", "b/c.txt": None}), project.path / "a.txt"
    written = file.read_bytes()
    for edited in (written + b"mine", written.replace(b"\r", b"")):
        file.write_bytes(edited)
        held(project, new, "overwritten: a.txt;")
    file.write_bytes(written)
    file.chmod(0o755)
    held(project, new, "overwritten: a.txt;")
    file.chmod(0o644)
    lands(project, {"a.txt": "", "b/c.txt": None}, project)


def test_a_file_from_before_its_filter_holds_nothing(project):
    commit_against_attributes(project, "filter=lossy", "a.txt")
    project.write({"a.txt": MIXED})
    lands(project, {"a.txt": ""}, project)


def test_a_mode_that_the_file_system_gives_every_file_is_no_edit(project, tmp_path, monkeypatch):
    (project.path / "README").chmod(0o755)
    spoil = f"chmod +x '{project.path}/.git/sluice-unedited/README'"
    wrap_git(tmp_path, monkeypatch, f'$real "$@" || exit; {spoil} 2>/dev/null || true')
    lands(project, {"README": "new"}, project)


def test_an_edit_made_after_a_file_was_found_unedited_is_kept(project):
    commit_against_attributes(project, "text eol=lf", "a.txt", "b.txt")
    hook(project, "reference-transaction", "[ $1 != prepared ] || echo mine > a.txt")
    old, new = project.tip(), aside(project, {"a.txt": "new", "b.txt": "new"})
    with pytest.raises(Held, match=r"a\.txt"):
        land(repo(project), "main", old, new)
    assert (on_disk(project)["a.txt"], on_disk(project)["b.txt"]) == (b"mine\n", MIXED.encode())


@pytest.mark.parametrize("rules", [{".gitignore": "deps/"}, {"deps/.gitignore": "*"}])
def test_a_link_over_an_ignored_folder_can_never_be_written(project, rules):
    project.write({"deps/lib/a.js": "", "README": "an edit that is in the way too", **rules})
    new = aside(project, {"deps": ("120000", project.tip(":README")), "README": "new"})
    held(project, new, "^deps would replace an ignored .*git rm --cached", unwritable=("deps",))


def test_a_folder_with_a_file_that_is_not_ignored_only_holds_it(project):
    project.write({".gitignore": "db/*\n!*.sql", "db/cache": "", "db/mine.sql": ""})
    held(project, aside(project, {"db": ""}), "would be overwritten")


@pytest.mark.parametrize(
    "path", ["n" * 300, "new/" + "n" * 300 + "/x", "deep/" * 900 + "x"], ids=len
)
def test_a_name_that_is_too_long_can_never_be_written(project, path):
    new = aside(project, {"README": "new", "fine é": "", path: ""})
    held(project, new, "file system refuses the name of", unwritable=(path,))


def test_a_link_that_is_too_long_can_never_be_written(project):
    project.commit({"text": "x" * 5000})
    links = {"bad": ("120000", project.tip(":text")), "fine": ("120000", project.tip(":README"))}
    held(project, aside(project, links), "bad, or where it links to", unwritable=("bad",))


@pytest.mark.parametrize("name", [".git", ".GIT", "git~1", ".."])
def test_a_name_that_git_refuses_can_never_be_written(project, name):
    def tree(entries):
        return project._run(["git", "mktree"], entries).stdout.strip()

    inner = tree(f"100644 blob {project.tip(':README')}\tconfig")
    outer = tree(f"{project.git('ls-tree', 'main')}\n040000 tree {inner}\t{name}")
    new = project.git("commit-tree", "-p", "main", "-m", "Work", outer)
    held(project, new, "git refuses to check out", unwritable=(f"{name}/config",))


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


@pytest.mark.parametrize("command", ["cherry-pick side", "revert main~"])
def test_an_operation_that_a_reftable_records_holds_it(tmp_path, recent_git, command):
    project = Project.create(tmp_path / "repo", "--ref-format=reftable")
    project.git("branch", "side", aside(project, {"README": "side"}))
    project.git("switch", "-q", "--detach")
    second = linked(project, "second")
    for text in "12":
        second.commit({"README": text})
    attempt(second, *command.split())
    held(project, aside(project, {"new": ""}), f"a {command.split()[0]} of main is in", second)
    second.git(command.split()[0], "--abort")
    lands(project, {"new": ""}, second)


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
def test_a_foreign_lock_is_named_and_kept(project, name):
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
