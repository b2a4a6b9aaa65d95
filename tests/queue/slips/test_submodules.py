import pytest

from tests.git.rig import aside, clone
from tests.project import Project
from tests.queue.slips.rig import follow, slip


@pytest.fixture
def library(project, tmp_path):
    project.git("config", "--global", "protocol.file.allow", "always")
    library = Project.create(tmp_path / "library")
    project.git("submodule", "add", str(library.path), "lib")
    project.commit({})
    return library


@pytest.fixture
def work(project, library):
    work = project.branch("work")
    work.git("submodule", "update", "--init")
    return work


def test_a_stray_pointer_is_sent_back_and_the_fix_keeps_its_files(project):
    work = project.branch("work")
    helper = Project.create(work.path / "a helper")
    work.commit({})
    error = work.json("submit", code=2)["error"]
    assert error["message"] == (
        "work has a submodule pointer that .gitmodules does not list, at a helper, so "
        "`git submodule update` would fail in every clone. Take it out, which leaves its files in "
        "place, and ignore the folder. If it is meant, submit with --allow stray-submodule."
    )
    assert slip(work, allow=["stray-submodule"]) is None
    follow(work, error["next"])
    assert project.files() & {"a helper", "work.txt"} == {"work.txt"}
    assert (helper.path / "README").exists()


def test_a_pointer_whose_listing_was_removed_is_stray(work):
    work.commit({".gitmodules": None})
    assert slip(work).kind == "stray-submodule"


def test_a_stray_pointer_that_the_target_has_fails_nobody(project):
    project.git("merge", aside(project, {"old": ("160000", "1" * 40)}))
    project.git("branch", "work", aside(project, {"old": ("160000", "2" * 40)}))
    assert slip(project, "work") is None


def test_an_unpushed_commit_is_never_allowed_and_the_fix_publishes_it(project, work, tmp_path):
    commit = Project(work.path / "lib").commit({"new": ""})
    work.commit({})
    error = project.json("submit", "work", code=2)["error"]
    assert error["message"] == (
        f"work points the submodule lib at {commit[:10]}, which is not known to be on the "
        "submodule's remote. Nobody else could fetch it, and it would be lost with this clone of "
        "the submodule. Push it first."
    )
    assert slip(work, allow=["unpushed-submodule"])
    follow(project, error["next"])
    assert (clone(project.path, tmp_path / "fresh", "--recursive").path / "lib/new").exists()


def test_a_merge_that_puts_back_an_old_pointer_is_dropped_work(project, work):
    Project(project.path / "lib").commit({"new": ""})
    Project(project.path / "lib").git("push", "origin", "HEAD:refs/heads/new")
    project.commit({})
    work.git("merge", "--no-commit", "main")
    work.commit({})  # `git add -A` takes the submodule as it is checked out
    follow(work, slip(work).next[:1])
    assert work.tip("HEAD:lib") == project.tip("main:lib")


def test_a_push_to_a_fork_is_not_enough(work, library, tmp_path):
    (lib := Project(work.path / "lib")).commit({"new": ""})
    lib.git("remote", "add", "fork", str(clone(library.path, tmp_path / "fork").path))
    lib.git("push", "fork", "HEAD:refs/heads/new")
    work.commit({})
    assert slip(work).kind == "unpushed-submodule"


@pytest.mark.parametrize("by", ["branch, offline", "id"])
def test_a_commit_that_came_from_the_remote_passes(work, library, by):
    commit, lib = library.commit({"new": ""}), Project(work.path / "lib")
    lib.git("fetch", "origin", *(("--depth=1", commit) if by == "id" else ()))
    lib.git("checkout", commit)
    work.commit({})
    if by != "id":
        library.path.rename(library.path.with_name("gone"))
    assert slip(work) is None


def test_an_unpushed_commit_in_a_nested_submodule_is_found(work, tmp_path):
    lib = Project(work.path / "lib")
    lib.git("submodule", "add", str(Project.create(tmp_path / "inner").path), "inner")
    Project(lib.path / "inner").commit({"new": ""})
    lib.commit({})
    lib.git("push", "origin", "HEAD:refs/heads/new")
    work.commit({})
    assert "the submodule lib/inner at" in slip(work).message


def test_a_repository_that_was_added_in_place_needs_a_remote(project):
    work = project.branch("work")
    Project.create(work.path / "lib")
    work.git("submodule", "add", "./lib", "lib")
    work.commit({})
    assert "Give the submodule a remote" in slip(work).message
