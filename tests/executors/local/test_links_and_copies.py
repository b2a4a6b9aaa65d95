"""What gets into a checkout from outside it, and what does not."""

import pytest

from tests.executors.local.rig import command

PASSED = {"setup": "passed", "test": "passed"}


def link(project, **links):
    tip = project.tip()
    for name, target in links.items():
        (project.path / name).symlink_to(target)
    project.commit({})
    return tip


def test_nothing_is_read_or_written_through_a_link_that_leaves_the_tree(rig, project, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "file").write_text("precious")
    project.write({".git/info/exclude": "notes\n", "notes": "uncommitted"})
    tip = link(
        project,
        folder=theirs,
        by_way_of="folder/file",
        file=theirs / "file",
        new=theirs / "new",
        climbs="../" * 30 + str(theirs),
        worktree=project.path / "notes",
    )
    check = (
        "! cat worktree && for f in folder/file climbs/file by_way_of file new; do echo x >$f; done"
    )

    run = rig.run(command(f"({check}); rm -f folder/*; ! grep uncommitted worktree"), tip=tip)

    assert run.states == PASSED, run.text
    assert {path.name: path.read_text() for path in theirs.iterdir()} == {"file": "precious"}


def test_links_that_a_fresh_clone_can_follow_still_work(rig, project):
    tip = link(project, inside="README", null="/dev/null", system="/etc/passwd", broken="/no/where")
    check = "cat inside null system && test -L broken && test -z $(git status --porcelain)"
    for _ in range(2):
        assert rig.run(command(check), tip=tip).states == PASSED


@pytest.mark.parametrize("key", ["setup", "install"])
def test_a_committed_venv_link_is_named_and_its_target_untouched(rig, project, tmp_path, key):
    (marker := tmp_path / "env/marker").parent.mkdir()
    marker.touch()
    tip = link(project, **{".venv": marker.parent})

    run = rig.run(command("true", **{key: "python3 -m venv --without-pip --clear .venv"}), tip=tip)

    assert (run.states, marker.exists()) == ({"setup": "failed"}, True)
    assert f".venv -> {marker.parent}" in run.results()[-1].output


def test_untracked_files_are_copied_afresh_for_each_run(rig, project):
    project.write({".env": "one\n", "apps/é b/.env.local": "two\n"})
    text = command(
        "grep one .env && grep two apps/*/.env.local && echo x >.env", copy=[".env", "apps/*/.env*"]
    )
    for _ in range(2):
        assert rig.run(text).states == PASSED
    assert (project.path / ".env").read_text() == "one\n"


def test_copy_never_stands_in_for_a_tracked_file(rig, project):
    project.commit({".env": "committed\n"})
    dropped = project.branch("drop", {".env": None}).tip("HEAD")
    project.write({".env": "edited\n"})
    assert rig.run(command("grep committed .env", copy=[".env"])).states == PASSED
    assert rig.run(command("test ! -e .env", copy=[".env"]), commit=dropped).states == PASSED


@pytest.mark.parametrize(
    ("name", "said"),
    [("missing", "which is not in"), ("link", "only regular files"), ("dir", "only regular files")],
)
def test_what_cannot_be_copied_is_named(rig, project, name, said):
    (project.path / "link").symlink_to("README")
    (project.path / "dir").mkdir()
    run = rig.run(command("true", copy=[name]))
    assert (run.states, said in run.text, name in run.text) == ({"setup": "failed"}, True, True)


def test_a_link_that_setup_replaces_is_named_as_a_link(rig, project, tmp_path):
    tip = link(project, node_modules=tmp_path)
    run = rig.run(command("true", setup="rm -rf node_modules; mkdir node_modules"), tip=tip)
    assert run.results()[-1].output.endswith("remove it with `git rm --cached`")
