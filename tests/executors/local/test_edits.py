"""A check that changes a tracked file has not tested the commit."""

import pytest

from tests.executors.local.rig import command
from tests.git.test_checkout import allow_local_submodules
from tests.policies import lines, policy
from tests.project import Barrier, Project

PASSED = {"setup": "passed", "test": "passed"}
FAILED = {"setup": "passed", "test": "failed"}
MEND = "for f in *.py; do sed '/unused/d' $f >new; mv new $f; done"
STREAMING_RUNNER = """
import subprocess, time
from sluice.model.results import TaskResult
from sluice.runners.protocol import Plan, PlannedTask
from sluice.runners.turbo import runner

TASKS = {"build": "true", "lint": "test ! -e v || echo ok >v", "test": "true"}

def run(workspace, plan):
    for name, command in TASKS.items():
        started = time.time()
        subprocess.run(command, shell=True, cwd=workspace.root, check=True)
        yield TaskResult(name, "passed", started, time.time() - started)

runner.plan = lambda workspace: Plan("turbo", tuple(map(PlannedTask, TASKS)), 1)
runner.run = run
"""


def on_tip(rig, text, files):
    """A run of a new commit, with the one before as the tip."""
    tip = rig.project.tip()
    rig.project.commit(files)
    return rig.run(text, tip=tip)


def note(run):
    return run.results()[-1].output


@pytest.mark.parametrize(
    "edit",
    [
        "echo more >>'é f'",
        "rm 'é f'",
        "chmod +x 'é f'",
        "ln -sf README 'é f'",
        "printf '\\0\\1' >'é f'",
        "echo more >>'é f'; git commit -qam mended",
        "git update-index --assume-unchanged 'é f'; echo more >>'é f'",
        "echo more >>'é f'; echo junk >.git/HEAD",
    ],
)
def test_any_change_to_a_tracked_file_fails_and_names_it(rig, edit):
    run = on_tip(rig, command(f"test ! -e 'é f' || {{ {edit}; }}"), {"é f": "text\n"})
    assert run.states == FAILED, run.text
    assert note(run).splitlines()[0].endswith(": é f")


@pytest.mark.parametrize("harmless", ["touch README new", "cp README x; mv x README"])
def test_a_file_that_ends_as_it_began_has_not_changed(rig, harmless):
    run = on_tip(rig, command(harmless), {"a": "a"})
    assert (run.states, "tracked" in run.text) == (PASSED, False)


def test_a_file_that_was_committed_against_its_attributes_has_not_changed(rig, project):
    tip = project.tip()
    project.commit({"run.bat": "one\r\n"})
    project.write({".gitattributes": "*.bat text eol=crlf\n"})
    project.git("add", ".gitattributes")
    project.git("commit", "-m", "Add attributes")
    assert rig.run(command("true"), tip=tip).states == PASSED


@pytest.mark.parametrize("key", ["setup", "install"])
def test_setting_up_may_not_change_a_lockfile(rig, project, key):
    project.commit({"uv.lock": "new\n"})
    run = on_tip(rig, command("true", **{key: "echo new >uv.lock"}), {"uv.lock": "old\n"})
    assert run.states == {"setup": "failed"}
    assert "setup changed tracked files" in note(run)


def test_a_change_in_a_submodule_counts(rig, project, tmp_path, home):
    allow_local_submodules(home)
    tip = project.tip()
    project.git("submodule", "add", str(Project.create(tmp_path / "library").path), "lib")
    project.commit({})
    run = rig.run(command("test ! -d lib || echo x >lib/README"), tip=tip)
    assert (run.states, "lib/README" in note(run)) == (FAILED, True)


def test_a_change_that_the_tip_makes_too_fails_nobody_and_is_looked_up_once(rig, project, tmp_path):
    project.commit({"a.py": "unused\none\n"})
    text = command(f"echo >>'{tmp_path}/runs.log'; echo output; {MEND}")

    run = on_tip(rig, text, {"a.py": "zero\nunused\none\n"})
    assert (run.states, run.text.count("| output")) == (PASSED, 1), run.text
    assert on_tip(rig, text, {"b.py": "two\n"}).states == PASSED
    run = on_tip(rig, text, {"b.py": "unused\n"})

    assert (run.states, note(run).splitlines()[0].rpartition(": ")[2]) == (FAILED, "b.py")
    assert len(lines(tmp_path / "runs.log")) == 4


def test_a_task_that_was_only_replayed_on_the_tip_is_still_tried_there(rig, project):
    project.commit({"a.py": "unused\n"})
    assert rig.run(command(MEND), passed=("test",)).states["test"] == "replayed"
    assert on_tip(rig, command(MEND), {"b.py": "b\n"}).states == PASSED


def test_the_tasks_go_on_after_a_change_by_setup_that_the_tip_makes_too(rig, project):
    project.commit({"a.py": "unused\n"})
    run = on_tip(rig, command("test -e b.py && ! grep unused a.py", setup=MEND), {"b.py": "b\n"})
    assert run.states == PASSED, run.text


def test_a_file_that_each_run_changes_in_its_own_way_needs_rewrites(rig, project):
    project.commit({"VERSION": "0\n"})
    stamp = "git rev-parse HEAD >VERSION"
    assert "also changes VERSION, but in another way" in note(on_tip(rig, command(stamp), {}))
    assert on_tip(rig, command(stamp, rewrites=["VERSION"]), {}).states == PASSED


def test_the_task_that_made_the_change_fails_and_not_one_that_ended_first(rig, tmp_path):
    mended, never = Barrier(tmp_path, "mended"), Barrier(tmp_path, "never")
    # Beside the other, `mend` waits until it is stopped.
    wait = (
        f"test -e '{tmp_path}/mended.open' || {{ touch '{tmp_path}/mended.open'; {never.shell}; }}"
    )
    text = policy("jobs = 2", mend=f"{MEND}; {wait}", unit=mended.shell)
    rig.project.commit({"a.py": "one\n"})

    run = on_tip(rig, text, {"a.py": "unused\n"})

    assert run.states == {"setup": "passed", "unit": "passed", "mend": "failed"}, run.text


def test_a_mended_tree_does_not_land_and_the_agent_is_told_which_files(project):
    project.commit({"a.py": "one\n"})
    project.policy(policy(lint=MEND, unit={"run": "! grep unused a.py", "after": ["lint"]}))

    failure = project.branch("work", {"a.py": "unused\n"}).json("submit", code=1)["failure"]

    assert (failure["cause"], failure["task"]) == ("submission", "lint")
    assert failure["tail"].splitlines()[-2:] == [
        "sluice: lint changed tracked files, so the commit was not what was tested: a.py",
        "sluice: commit those changes; or, if checks may make them, list the files in `rewrites`",
    ]


def test_an_edit_is_seen_under_a_runner_that_reports_each_task_as_it_ends(
    rig, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(STREAMING_RUNNER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    run = on_tip(rig, '[tests]\nrunner = "turbo"\n', {"v": "bad\n"})

    assert (run.states["build"], run.states["lint"]) == ("passed", "failed")
    assert "lint changed tracked files" in note(run)
