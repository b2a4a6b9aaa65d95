"""The progress line, read from real runs."""

import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.policies import NO_BAD_FILES, lines, policy
from tests.project import SLUICE, Barrier, eventually, processes_under

LINE = r"1/3 tasks · running slow \ds · \ds of 45m"


def live_run(project):
    return project.json("overview")["branches"][0]["combinations"][0]


@pytest.fixture
def slow(project, barrier, tmp_path):
    """A policy whose second task notes its own start, prints nothing, and waits."""
    note = f"python -c 'import time; print(time.time())' > {tmp_path}/start"
    tasks = {
        "quick": "echo hello",
        "slow": {"run": f"{note}; {barrier.shell}", "after": ["quick"]},
        "last": {"run": "true", "after": ["slow"]},
    }
    return project.policy(policy(main='timeout = "45m"', **tasks)).branch("a")


def test_all_five_text_views_print_the_line(project, slow, barrier):
    line = LINE.replace(r"\ds", r"\d+s")
    submit = slow.spawn("submit")
    barrier.wait()
    eventually(lambda: re.search(line, project.sluice("status", 1).stdout))

    for view in (["status", "main"], ["overview"]):
        assert re.search(line, project.sluice(*view).stdout)
    waiter = slow.spawn("wait")
    assert any(re.search(line, said) for said in waiter.stderr)
    assert any(re.search(r"1/3 tasks · running slow.* of 45m", said) for said in submit.stderr)
    assert "tasks" not in project.sluice("status", 1, "--json").stdout
    assert "tasks" not in project.sluice("status", "main", "--json").stdout
    barrier.open()
    assert (submit.wait(), waiter.wait()) == (0, 0)


def test_a_silent_task_first_looked_at_after_ten_seconds_reads_ten(
    project, slow, barrier, tmp_path
):
    slow.sluice("submit", "--no-wait")
    barrier.wait()
    start = float(lines(tmp_path / "start")[0])
    time.sleep(start + 10 - time.time())

    before = time.time() - start
    shown = int(re.search(r"running slow (\d+)s", project.sluice("status", 1).stdout)[1])
    assert int(before) - 1 <= shown <= time.time() - start + 1
    tasks = live_run(project)["progress"]["tasks"]
    assert [task["state"] for task in tasks] == ["passed", "running", "waiting"]
    assert abs(datetime.fromisoformat(tasks[1]["started"]).timestamp() - start) < 1.1


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\xff 9 x\n" * 9)])
def test_without_notes_a_task_is_named_without_a_time(project, slow, barrier, damage):
    slow.sluice("submit", "--no-wait")
    barrier.wait()
    eventually(lambda: live_run(project)["progress"]["tasks"][1]["started"])

    damage(Path(live_run(project)["run_dir"], "out.times"))

    assert "1/3 tasks · running slow · " in project.sluice("status", 1).stdout
    barrier.open()
    assert slow.json("wait")["state"] == "landed"


def test_a_running_queue_keeps_only_plain_files_in_the_git_folder(project, slow, barrier):
    slow.sluice("submit", "--no-wait")
    barrier.wait()

    state = (project.path / ".git/sluice").rglob("*")
    assert [path for path in state if path.is_symlink() or path.is_fifo()] == []


def test_time_left_needs_history_and_never_sticks_at_zero(project, tmp_path):
    first, second = Barrier(tmp_path, "first"), Barrier(tmp_path, "second")
    project.policy(policy(unit=f"if [ -e b.txt ]; then {second.shell}; else {first.shell}; fi"))
    project.branch("a").sluice("submit", "--no-wait")
    first.wait()
    assert live_run(project)["left_secs"] is None
    time.sleep(3)
    first.open()
    project.sluice("wait", 1)

    waiter = project.branch("b").spawn("submit")

    assert any(re.search(r"· about \d+s left", said) for said in waiter.stderr)
    assert any("#2 b · testing · longer than usual" in said for said in waiter.stderr)
    assert live_run(project)["left_secs"] is None


def test_a_waiter_on_a_pipe_is_quiet_while_nothing_changes(project, slow, barrier):
    slow.sluice("submit", "--no-wait")
    barrier.wait()
    eventually(lambda: project.json("status", 1)["state"] == "testing")

    *progress, last = slow.sluice("wait", "--timeout", "3s", code=5).stderr.splitlines()
    assert (len(progress), last) == (2, "the wait timed out; the queue goes on with it")


def test_a_log_can_be_followed_by_task(project, barrier):
    project.policy(policy(other="echo noise", unit=f"echo one; {barrier.shell}; printf two"))
    project.sluice("pause")
    project.branch("a").sluice("submit", "--no-wait")
    assert project.json("log", 1, code=2)["error"]["kind"] == "no-run"
    follower = project.spawn("log", 1, "--task", "unit", "--follow")
    project.sluice("resume")

    assert follower.stdout.readline() == "one\n"
    barrier.open()
    assert follower.stdout.read() == "two\n"
    assert project.json("log", 1, "--task", "other")["lines"] == ["noise"]
    assert "nearest is unit" in project.json("log", 1, "--task", "uni", code=2)["error"]["message"]


VIEWS = (["status"], ["status", "1"], ["overview", "--json"], ["log", "1"], ["stats"], ["box"])


def test_views_write_nothing_and_work_on_a_read_only_folder(project, home):
    project.policy(policy(unit=NO_BAD_FILES))
    for view in (["status"], ["overview"], ["stats"]):
        project.sluice(*view)
    state = project.path / ".git/sluice"
    assert not state.exists()
    project.branch("bad").sluice("submit", code=1)
    eventually(lambda: not processes_under(home))

    def contents():
        # The -shm file is SQLite's shared memory, which holds no data.
        paths = (path for path in state.rglob("*") if not path.name.endswith("-shm"))
        return {path: path.is_file() and path.read_bytes() for path in paths}

    before, shown = contents(), [project.sluice(*view).stdout for view in VIEWS]
    assert contents() == before

    subprocess.run(["chmod", "-R", "a-w", state], check=True)
    # Root obeys permissions only once it has given up the right to override them.
    humble = (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.getuid() == 0 else []
    )
    assert subprocess.run([*humble, "touch", state / "x"], capture_output=True).returncode
    for view, earlier in zip(VIEWS, shown, strict=True):
        said = subprocess.check_output([*humble, SLUICE, *view], cwd=project.path, text=True)
        assert re.sub(r"\d+s ago", "", said) == re.sub(r"\d+s ago", "", earlier)
    subprocess.run(["chmod", "-R", "u+w", state], check=True)
