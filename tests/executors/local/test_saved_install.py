"""The result of `install` is used again only where running it would give the same."""

import os
import time
from pathlib import Path

import pytest

from sluice.executors.local.prepare.install import LIFE_SECS
from tests.executors.local.rig import command
from tests.policies import lines
from tests.project import Barrier

PASSED = {"setup": "passed", "test": "passed"}
MAKE = "mkdir -p deps/inner; cp package.json deps/inner/file; ln -s inner/file deps/link"
LOOK = "find deps | sort | xargs ls -ld | cut -c1-10; find deps | sort; cat deps/link"


@pytest.fixture
def installs(rig, project, tmp_path):
    """Runs a check after an install, and counts how often that was executed."""
    project.commit({"package.json": "one\n"})

    def run(check="true", install=MAKE, job=None, **settings):
        counted = f"echo >>'{tmp_path}/installs'; {install}"
        done = rig.run(command(check, install=counted, **settings), **job or {})
        run.count = len(lines(tmp_path / "installs"))
        return done

    return run


def output(run):
    return [line for line in run.text.splitlines() if "| " in line]


def test_it_runs_once_for_each_state_of_the_dependency_files(installs, project):
    first = project.tip()
    assert installs("grep one deps/link").states == PASSED
    project.commit({"source.js": "new"})
    assert (installs("grep one deps/link").states, installs.count) == (PASSED, 1)
    project.commit({"package.json": "two\n"})
    assert (installs("grep two deps/link").states, installs.count) == (PASSED, 2)
    assert (installs("grep one deps/link", job={"commit": first}).states, installs.count) == (
        PASSED,
        2,
    )
    project.commit({"sub/requirements/base.txt": "six\n"})
    assert (installs().states, installs.count) == (PASSED, 3)


def test_it_sees_only_the_files_in_its_key_at_the_checkouts_own_path(installs, project):
    project.commit(
        {"app/package.json": "", "app/main.js": "", "tools/list": "", ".gitignore": ".env"}
    )
    project.write({".env": "A=1"})
    install = 'seen=$(find . -type f | sort); echo $seen "$(pwd -P)" $SLUICE_BASE >seen'
    expected = "./.env ./app/package.json ./package.json ./tools/list $(pwd -P)"
    settings = {"install_paths": ["tools/"], "copy": [".env"], "job": {"tip": project.tip()}}
    check = f'cat seen; test "$(cat seen)" = "{expected}"'

    run = installs(check, install, **settings)
    assert run.states == PASSED, run.text
    project.write({".env": "A=2"})
    assert (installs(check, install, **settings).states, installs.count) == (PASSED, 2)


@pytest.mark.parametrize(
    "mess",
    [
        "echo two >deps/inner/file",
        "cp -p deps/inner/file when; echo two >deps/inner/file; touch -r when deps/inner/file",
        "chmod +x deps/inner/file; touch deps/new; mkfifo deps/pipe",
        "chmod 0 deps/inner",
        "rm deps/link; mkdir deps/link",
        "rm -r deps/inner; ln -s .. deps/inner",
        "rm -r deps",
        "mv deps other; ln -s other deps",
    ],
)
def test_nothing_that_a_task_does_to_it_reaches_the_next_run(installs, mess):
    expected = output(installs(LOOK))
    assert installs(mess).states == PASSED
    assert (output(installs(LOOK)), installs.count) == (expected, 1)


def test_a_program_that_sluice_wraps_does_not_spoil_the_key(installs, tool):
    tool("pnpm")
    for _ in range(2):
        assert (installs(install="command -v pnpm").states, installs.count) == (PASSED, 1)


def test_untouched_files_are_not_copied_again(installs):
    assert output(installs("ls -i deps/inner")) == output(installs("ls -i deps/inner"))


def test_an_install_that_needs_the_source_runs_in_the_whole_tree_every_time(installs, project):
    for count, version in [(2, "one"), (3, "two")]:
        project.commit({"script.sh": f"echo {version} >made"})
        run = installs(f"grep {version} made", "sh script.sh")
        assert (run.states, installs.count) == (PASSED, count), run.text


def test_a_failed_install_fails_setup_and_is_not_saved(installs, tmp_path):
    install = f"{MAKE}; test -e '{tmp_path}/online'"
    assert installs(install=install).states == {"setup": "failed"}
    (tmp_path / "online").touch()
    for _ in range(2):
        assert (installs(install=install).states, installs.count) == (PASSED, 3)


def test_a_tracked_file_is_never_hidden_by_the_saved_result(installs, project):
    installs()
    project.commit({"deps/tracked": "here\n"})
    assert installs("grep here deps/tracked && grep one deps/link").states == PASSED


def test_it_is_made_again_after_a_day_and_after_the_tip_has_failed(installs, project, tmp_path):
    root = Path(output(installs("pwd"))[0].partition("| ")[2])
    (made,) = root.parent.glob("state/installs/*/made")
    os.utime(made, (0, time.time() - LIFE_SECS))
    installs("false", job={"tip": project.tip("HEAD~")})
    installs("false", job={"tip": project.tip()})
    assert installs.count == 2
    assert (installs().states, installs.count) == (PASSED, 3)


def test_an_install_that_is_cut_short_leaves_nothing_behind(rig, project, tmp_path):
    project.commit({"package.json": "one\n"})
    barrier = Barrier(tmp_path)
    text = command(
        "test -e README && test -e last", install=f"mkdir a; {barrier.shell}; touch last"
    )
    assert rig.run(text, timeout=1).states == {"setup": "timed out"}
    barrier.open()
    assert rig.run(text).states == PASSED
