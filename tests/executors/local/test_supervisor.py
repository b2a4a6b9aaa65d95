import json
import os
import select
import signal
import sys

import psutil
import pytest

from sluice.executors.local import alive, recorder, slots
from sluice.model.results import TaskResult
from sluice.runners.protocol import Mark, Plan, PlannedTask
from sluice.system import driver_wakeup, wakeup
from tests.executors.local.rig import command, is_running
from tests.project import Barrier, eventually, processes_under

DAEMON = """
import os, sys, time
if not os.fork():
    os.setsid()
    if not os.fork():
        print(os.getpid(), file=open(sys.argv[1], "a"), flush=True)
        time.sleep(300)
    os._exit(0)
"""


class Daemons:
    """Two that leave the check's session and hold its output. One clears its environment."""

    def __init__(self, folder):
        self._pids = folder / "pids"
        (folder / "daemon.py").write_text(DAEMON)
        start = f"'{sys.executable}' -S '{folder}/daemon.py' '{self._pids}'"
        both = f"until [ $(wc -l < '{self._pids}') -eq 2 ]; do sleep 0.02; done"
        self.shell = f"touch '{self._pids}'; (cd /; {start}); env -i {start}; {both}"

    def running(self):
        return [is_running(int(pid)) for pid in self._pids.read_text().split()]


def supervisor_and_job(home):
    (fork_server,) = set(processes_under(home)) & set(psutil.Process().children())
    (supervisor,) = fork_server.children()
    return supervisor, min(supervisor.children(), key=psutil.Process.create_time)


@pytest.fixture(params=["adopting orphans", "by their signs, as on macOS"])
def either_way(request, tmp_path, monkeypatch):
    if request.param != "adopting orphans":
        (tmp_path / "sitecustomize.py").write_text(
            "import sluice.system.process_tree as tree\ntree.adopt_orphans = lambda: False\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_daemons_are_gone_before_the_ending(rig, tmp_path, either_way):
    daemons, barrier = Daemons(tmp_path), Barrier(tmp_path)
    bystander = rig.start(command(barrier.shell))
    barrier.wait()
    run = rig.start(command(daemons.shell))
    assert eventually(run.ending).how == "finished"
    assert daemons.running() == [False, False]
    barrier.open()
    assert rig.finish(bystander).how == "finished"


@pytest.mark.parametrize("answer", ["exit 0", "exit 1", ""])
def test_a_cancelled_task_has_no_result_however_it_takes_sigterm(rig, tmp_path, home, answer):
    barrier = Barrier(tmp_path)
    run = rig.start(command(f"trap '{answer}' TERM; {barrier.shell}"))
    barrier.wait()
    rig.executor.cancel(run.id)
    assert (rig.finish(run).how, run.states) == ("cancelled", {"setup": "passed"})
    assert rig.executor.free_slots(4, wanted=False) == 4
    rig.launcher.close()
    eventually(lambda: not processes_under(home))


def test_a_cancelled_task_may_clean_up(rig, tmp_path):
    barrier = Barrier(tmp_path)
    run = rig.start(command(f"trap 'sleep 0.1 && echo tidied; exit 1' TERM; {barrier.shell}"))
    barrier.wait()
    rig.executor.cancel(run.id)
    rig.finish(run)
    assert "tidied" in run.text


def test_a_run_is_alive_and_can_be_cancelled_before_its_supervisor_is_up(rig):
    run = rig.start(command("sleep 300"))
    assert alive.is_alive(run.path)
    rig.executor.cancel(run.id)
    assert rig.finish(run).how == "cancelled"
    assert "failed" not in run.states.values()
    rig.executor.cancel(run.id)


def test_a_timeout_fails_the_tasks_still_running(rig):
    policy = """
        tests.jobs = 1
        tasks.done.run = "true"
        tasks.stuck.run = "trap 'exit 1' TERM; sleep 300 & wait"
        tasks.waiting.run = "true"
    """
    # A loaded machine may not get as far as the stuck task in so short a time.
    runs = (rig.run(policy, timeout=secs) for secs in (1, 4, 16))
    run = next(run for run in runs if "started stuck" in run.text)
    assert run.ending().how == "timeout"
    assert run.states == {"setup": "passed", "done": "passed", "stuck": "timed out"}


def test_a_timeout_before_the_plan_is_setups(rig):
    run = rig.run(command("true", setup="sleep 300"), timeout=0.3)
    assert (run.ending().how, run.states) == ("timeout", {"setup": "timed out"})


@pytest.mark.parametrize(
    ("marks", "running"),
    [
        ({}, ["a", "c"]),
        ({"a": "running"}, ["a"]),
        ({"a": "started", "b": "started"}, ["b"]),
        ({"a": "passed", "c": "passed"}, ["b"]),
        ({"a": "passed", "b": "passed", "c": "passed"}, ["a", "b", "c"]),
    ],
)
def test_which_tasks_a_timeout_fails(marks, running):
    plan = Plan("tasks", (PlannedTask("a"), PlannedTask("b", needs=("a",)), PlannedTask("c")), 2)
    marks = {name: Mark(state) for name, state in marks.items()}
    assert recorder.still_running(plan, [TaskResult("setup", "passed", 0, 0)], marks) == running


def test_a_check_that_prints_without_end_fails_like_a_timeout(rig):
    run = rig.run(command("trap '' TERM; yes"), log_limit=2**20)
    assert run.ending()[:2] == ("timeout", "printed more than 1 MiB")
    assert run.states == {"setup": "passed", "test": "timed out"}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("victim", [0, 1], ids=["supervisor", "job"])
def test_nothing_runs_on_when_one_of_the_pair_is_killed(rig, tmp_path, home, victim, number):
    daemons, barrier = Daemons(tmp_path), Barrier(tmp_path)
    run = rig.start(command(f"trap 'exit 1' TERM; {daemons.shell}; {barrier.shell}"))
    barrier.wait()
    os.read(rig.news, 100)
    supervisor_and_job(home)[victim].send_signal(number)
    assert select.select([rig.news], [], [], 60)[0]
    assert not alive.is_alive(run.path)
    assert daemons.running() == [False, False]
    assert (rig.finish(run).how, run.states) == ("lost", {"setup": "passed"})


@pytest.mark.parametrize("by", ["clear_up", "the next run"])
def test_what_outlives_them_both_is_ended(rig, tmp_path, home, by):
    daemons, barrier = Daemons(tmp_path), Barrier(tmp_path)
    run = rig.start(command(f"{daemons.shell}; {barrier.shell}"))
    barrier.wait()
    pair = supervisor_and_job(home)
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in pair:
            act(process)
    eventually(lambda: not alive.is_alive(run.path))
    assert daemons.running() == [True, True]
    if by == "clear_up":
        assert rig.finish(run) == run.ending()
        assert run.ending().how == "lost"
    else:
        rig.run(command("true"))
    assert daemons.running() == [False, False]


def test_one_fork_server_serves_every_run_and_a_dead_one_is_replaced(rig, home):
    rig.launcher.prepare()
    rig.launcher.prepare()
    (fork_server,) = eventually(lambda: processes_under(home))
    runs = [rig.start(command("true")) for _ in range(3)]
    assert [rig.finish(run).how for run in runs] == ["finished"] * 3
    eventually(lambda: processes_under(home) == [fork_server])
    fork_server.kill()
    eventually(lambda: not is_running(fork_server.pid))
    assert rig.run(command("true")).ending().how == "finished"


def test_the_fork_server_leaves_with_its_driver_and_a_run_stays(rig, tmp_path, home):
    barrier = Barrier(tmp_path)
    run = rig.start(command(barrier.shell))
    barrier.wait()
    fork_server = supervisor_and_job(home)[0].parent()
    rig.launcher.close()
    assert not is_running(fork_server.pid)
    barrier.open()
    assert rig.finish(run).how == "finished"


def test_a_driver_is_started_only_if_none_listens(rig, tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    script = "import json, os; print(json.dumps([os.getcwd(), os.getsid(0) == os.getpid()]))"
    monkeypatch.setattr(
        driver_wakeup,
        "command",
        lambda *_: ["sh", "-c", 'exec "$0" -c "$1" >> "$2"', sys.executable, script, seen],
    )
    assert driver_wakeup.wake_driver(rig.common_dir)
    wakeup.remove(driver_wakeup.address_of(rig.common_dir))
    os.close(wakeup.listen(driver_wakeup.address_of(rig.common_dir)))
    assert not driver_wakeup.wake_driver(rig.common_dir, start=False)
    assert not driver_wakeup.wake_driver(rig.common_dir)
    report = eventually(lambda: seen.exists() and seen.read_text())
    assert json.loads(report) == [rig.common_dir, True]


def test_overlap_is_known_during_a_run_and_after_it(rig, tmp_path):
    before, barrier = rig.run(command("true")), Barrier(tmp_path)
    long = rig.start(command(barrier.shell))
    assert not slots.overlapped(long.path)
    short = rig.run(command("true"))
    assert slots.overlapped(long.path)
    barrier.open()
    rig.finish(long)
    runs = (before, long, short, rig.run(command("true")))
    assert [slots.overlapped(run.path) for run in runs] == [False, True, True, False]


def test_supervise_is_not_for_users(project):
    assert "started by the queue" in project.sluice("supervise", code=64).stderr
