import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from sluice.executors.local import checkouts
from sluice.git.checkout import check_out
from sluice.git.process import GitError
from tests.project import Project

FILES = {"src/a.py": "a\n", "src/b.py": "b\n", ".gitignore": "*.pyc\n.venv\n"}


@pytest.fixture
def fill(tmp_path):
    def fill(project, commit="HEAD"):
        root, state = tmp_path / "pool é/tree", tmp_path / "pool é/state"
        common_dir = project.git("rev-parse", "--path-format=absolute", "--git-common-dir")
        check_out(common_dir, project.tip(commit), str(root), str(state))
        return Project(root)

    return fill


def sh(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.path, check=True, capture_output=True)


def contents(folder, skip=".git"):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if path.parts[0] != skip}


def allow_local_submodules(home):
    with open(home / ".gitconfig", "a") as file:
        file.write('[protocol "file"]\nallow = always\n')


@pytest.mark.parametrize(
    "mess",
    [
        "echo x > src/a.py; rm README; touch new src/old.pyc; mkdir -p d/e; touch d/e/f",
        "git update-index --assume-unchanged src/a.py; echo x > src/a.py",
        "git update-index --skip-worktree src/a.py; rm src/a.py",
        "touch -r src/a.py when; echo x > src/a.py; touch -r when src/a.py",
        "git sparse-checkout set nothing",
        "touch new; git add new; git commit -m new; git replace HEAD~ HEAD",
        "git init src; git init inner; touch inner/file",
        "rm -r src; mkdir ../elsewhere; ln -s ../elsewhere src",
        "echo '* text eol=crlf' | tee .gitattributes > .git/info/attributes; rm src/a.py",
        "mkdir locked; touch locked/file; echo x > src/a.py; chmod 555 locked src",
        "touch .git/index.lock; echo junk > .git/HEAD",
        "echo junk > ../state/index",
        "rm -rf .git; echo 'gitdir: /nowhere' > .git",
        "rm -rf ../tree",
    ],
)
def test_whatever_a_check_leaves_is_undone(project, fill, mess):
    project.commit(FILES)
    sh(fill(project), mess)
    checkout = fill(project)
    assert contents(checkout.path) == contents(project.path)
    assert (checkout.tip("HEAD"), checkout.git("status", "--porcelain")) == (project.tip(), "")


def test_unchanged_files_stay(project, fill):
    project.commit(FILES)
    checkout = fill(project)
    before = (checkout.path / "src/b.py").stat()
    project.commit({"src/a.py": None, "c": "c"})
    assert contents(fill(project).path) == contents(project.path)
    assert (checkout.path / "src/b.py").stat().st_mtime_ns == before.st_mtime_ns


def test_new_attributes_and_settings_apply_to_unchanged_files(project, fill):
    fill(project)
    project.commit({".gitattributes": "README text eol=crlf\n"})
    assert (fill(project).path / "README").read_bytes() == b"hello\r\n"
    assert (fill(project, "HEAD~").path / "README").read_bytes() == b"hello\n"
    project.git("config", "core.autocrlf", "true")
    assert (fill(project, "HEAD~").path / "README").read_bytes() == b"hello\r\n"


def test_git_in_a_checkout_cannot_touch_the_users_repository_or_hooks(project, fill, tmp_path):
    project.git("tag", "-a", "v1", "-m", "One")
    project.git("config", "user.name", "Local")
    project.git("config", "core.hooksPath", str(project.path / ".git/hooks"))
    for hook in ("pre-commit", "post-checkout", "post-index-change", "reference-transaction"):
        project.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch '{tmp_path}/hooked'\n"})
        (project.path / ".git/hooks" / hook).chmod(0o755)
    before = contents(project.path, skip=None)
    checkout = fill(project)
    assert (checkout.git("describe"), checkout.git("config", "user.name")) == ("v1", "Local")
    sh(
        checkout,
        """git checkout main; echo x > README; git stash; git commit --allow-empty -m x
        git config user.name Other; git tag -d v1; git branch new; git gc --prune=now""",
    )
    assert contents(project.path, skip=None) == before
    assert not (tmp_path / "hooked").exists()
    assert (fill(project).git("describe"), checkout.git("stash", "list")) == ("v1", "")


def test_settings_that_are_included_for_the_users_folder_apply(project, fill, home):
    project.commit({".gitattributes": "README filter=loud\n"})
    (home / "work").write_text(
        '[filter "loud"]\nsmudge = tr a-z A-Z\n[user]\nname = Work\n[core]\nautocrlf = true\n'
    )
    (home / "play").write_text("[user]\nname = Play\n")
    with open(home / ".gitconfig", "a") as file:
        file.write('[includeIf "gitdir:repo/"]\npath = work\n[core]\nautocrlf = false\n')
        file.write('[includeIf "gitdir:elsewhere/"]\npath = ~/play\n')
    checkout = fill(project)
    assert (checkout.path / "README").read_bytes() == b"HELLO\n"
    assert checkout.git("config", "user.name") == "Work"
    project.git("config", "user.name", "Local")
    assert fill(project).git("config", "user.name") == "Local"


def test_hooks_that_are_set_in_config_do_not_run(project, fill, tmp_path, home, recent_git):
    allow_local_submodules(home)
    Project.create(tmp_path / "library")
    project.git("submodule", "add", "../library")
    project.commit({})
    project.git("clone", ".", "../clone")
    clone = Project(tmp_path / "clone")
    for scope, name in (("--global", 'my "own".hook'), ("--local", "theirs")):
        clone.git("config", scope, f"hook.{name}.command", f"touch '{tmp_path}/hooked'; true")
        for event in ("post-checkout", "pre-commit"):
            clone.git("config", scope, "--add", f"hook.{name}.event", event)
    fill(clone).git("commit", "--allow-empty", "-m", "By a check")
    assert not (tmp_path / "hooked").exists()
    clone.git("commit", "--allow-empty", "-m", "By the user")
    assert (tmp_path / "hooked").exists()


def test_sha256(tmp_path, fill):
    project = Project.create(tmp_path / "sha 256", "--object-format=sha256")
    assert fill(project).tip("HEAD") == project.tip()


@pytest.mark.parametrize(
    "option", ["--bare", "--sparse", "--depth=1", "--filter=blob:none", "--shared"]
)
def test_clones_of_every_kind_work_offline(project, fill, tmp_path, option):
    project.commit(FILES)
    project.git("config", "uploadpack.allowFilter", "true")
    source = project.path if option == "--shared" else project.path.as_uri()
    project.git("clone", option, str(source), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    checkout = fill(clone)
    assert contents(checkout.path) == contents(project.path)
    assert checkout.git("log", "--oneline") == clone.git("log", "--oneline")


def test_a_partial_clone_fetches_what_it_lacks_once(project, fill, tmp_path):
    project.commit(FILES)
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:none", "--sparse", project.path.as_uri(), "../clone")
    clone, expected = Project(tmp_path / "clone"), contents(project.path)
    (fill(clone).path / "src/a.py").unlink()
    shutil.rmtree(project.path)
    assert contents(fill(clone).path) == expected


def test_nested_submodules_come_from_any_worktree_offline(project, fill, tmp_path, home):
    allow_local_submodules(home)
    inner, outer = Project.create(tmp_path / "inner"), Project.create(tmp_path / "outer")
    outer.git("submodule", "add", str(inner.path), "inner")
    outer.commit({})
    agent = project.branch("agent")
    agent.git("submodule", "add", str(outer.path), "lib/out er")
    agent.git("submodule", "update", "--init", "--recursive")
    Project(agent.path / "lib/out er").commit({"unpushed": "work\n"})
    agent.commit({})
    for source in (inner, outer):
        shutil.rmtree(source.path)
    sh(fill(agent), "cd lib/out*; echo x > unpushed; cd inner; rm README; touch junk")
    checkout = fill(agent)
    assert (checkout.path / "lib/out er/unpushed").read_text() == "work\n"
    assert sorted(os.listdir(checkout.path / "lib/out er/inner")) == [".git", "README"]
    assert (checkout.path / "lib/out er/inner/.git").is_file()
    assert checkout.git("status", "--porcelain") == agent.git("status", "--porcelain") == ""
    checkout.git("submodule", "update", "--init", "--recursive")
    assert contents(fill(project).path) == {"README": b"hello\n"}


def test_a_submodule_that_the_user_lacks_is_fetched_as_git_allows(project, fill, tmp_path, home):
    library = Project.create(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library")
    project.commit({})
    project.git("clone", ".", "../clone")
    clone = Project(tmp_path / "clone")
    with pytest.raises(GitError, match="not allowed"):
        fill(clone)
    clone.git("config", "submodule.library.update", "none")
    assert os.listdir(fill(clone).path / "library") == []
    clone.git("config", "--unset", "submodule.library.update")
    allow_local_submodules(home)
    assert Project(fill(clone).path / "library").tip("HEAD") == library.tip()


def test_a_repository_that_is_itself_a_submodule(project, fill, tmp_path):
    Project.create(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library")
    checkout = fill(Project(project.path / "library"))
    assert checkout.git("rev-parse", "--show-toplevel") == str(checkout.path)


def test_git_lfs_files_come_from_the_users_store(project, fill):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"big.bin": b"\0one"})
    assert project.git("show", "HEAD:big.bin").startswith("version ")
    assert (fill(project).path / "big.bin").read_bytes() == b"\0one"
    project.commit({"big.bin": b"\0two"})
    before = contents(project.path / ".git/lfs/objects")
    checkout = fill(project)
    assert (checkout.path / "big.bin").read_bytes() == b"\0two"
    sh(checkout, "git checkout HEAD~ -- big.bin; grep -q one big.bin; git lfs prune --force")
    assert contents(project.path / ".git/lfs/objects") == before


def claimed(project):
    checkout = checkouts.claim(str(project.path / ".git"))
    os.makedirs(checkout.root)
    Path(checkout.cache_dir, "entry").write_text("cached")
    return checkout


def test_idle_checkouts_are_pruned_and_the_cache_goes_with_the_last(project):
    idle, busy = claimed(project), claimed(project)
    idle.release()

    def left_after(days):
        checkouts.prune(str(project.path / ".git"), time.time() + days * 86400)
        return [os.path.exists(path) for path in (idle.root, busy.root, busy.cache_dir)]

    assert left_after(6) == [True, True, True]
    assert left_after(8) == [False, True, True]
    busy.release()
    assert left_after(8) == [False, False, False]


def test_an_oversized_cache_and_the_pool_of_a_removed_repository_are_pruned(
    project, tmp_path, monkeypatch
):
    gone = Project.create(tmp_path / "gone")
    ours, theirs = claimed(project), claimed(gone)
    ours.release()
    theirs.release()
    shutil.rmtree(gone.path)
    monkeypatch.setattr(checkouts, "CACHE_BYTES", 5)
    checkouts.prune(str(project.path / ".git"), time.time())
    assert not os.path.exists(os.path.dirname(theirs.folder))
    assert (os.path.exists(ours.root), os.path.exists(ours.cache_dir)) == (True, False)
