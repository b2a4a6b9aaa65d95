import json
import os
import signal

import psutil
import pytest

from sluice.runners import progress, relay
from sluice.runners.builtin.processes import Processes
from sluice.runners.protocol import plan_from_json, plan_to_json
from tests.project import Barrier, eventually
from tests.runners.harness import Call, meanwhile


@pytest.fixture
def call(tmp_path):
    (tmp_path / "root").mkdir()

    def call(tasks, jobs=2, **options):
        lines = [f"[tests]\njobs = {jobs}"]
        for name, task in tasks.items():
            fields = {"run": task} if isinstance(task, str) else task
            lines.append(f"[tasks.{json.dumps(name, ensure_ascii=False)}]")
            lines += [f"{key} = {json.dumps(value)}" for key, value in fields.items()]
        return Call(tmp_path / "root", "\n".join(lines), **options)

    return call


def test_a_command_is_one_task_with_the_given_environment_and_no_input(tmp_path):
    (root := tmp_path / "a é").mkdir()
    done = Call(root, "[tests]\ncommand = 'cat; pwd; echo $WORD'", env={"WORD": "hi"}).run()
    assert done.states == {"test": "passed"}
    assert done.output("test") == f"{root}\nhi\n"
    assert plan_from_json(json.loads(json.dumps(plan_to_json(done.plan)))) == done.plan


def test_tasks_run_side_by_side(call):
    wait = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    done = call({"a": wait.format("a", "b"), "b": wait.format("b", "a")}).run()
    assert done.states == done.marks == {"a": "passed", "b": "passed"}


def test_the_preferred_task_and_what_it_waits_for_go_first(call):
    tasks = {"a": "true", "b": "true", "c": {"run": "true", "needs": ["b"]}}
    tasks["d"] = {"run": "true", "after": ["c"]}
    assert list(call(tasks, jobs=1, order=("d", "gone")).run().results) == ["b", "c", "d", "a"]


def test_the_first_failure_ends_the_others_whole_and_without_a_result(call, tmp_path):
    tasks = {
        "slow": "trap 'exit 0' TERM; (trap '' TERM; exec sleep 600) & echo $! >pid; wait",
        "bad": "until [ -s pid ]; do sleep 0.01; done; echo why; exit 3",
        "next": {"run": "true", "needs": ["bad"]},
    }
    done = call(tasks).run()
    assert (done.states, done.no_verdict) == ({"bad": "failed"}, None)
    assert (done.results["bad"].exit_code, done.tail("bad")) == (3, "why")
    assert done.marks == {"slow": "ended", "bad": "failed"}
    pid = int((tmp_path / "root/pid").read_text())
    eventually(lambda: all(p.pid != pid or p.info["status"] == "zombie" for p in processes()))


@pytest.mark.parametrize(
    ("run", "last"),
    [
        pytest.param("sleep 600", [], id="silent"),
        pytest.param("trap 'printf bye; exit 0' TERM; sleep 600 & wait", ["bye"], id="exits 0"),
        pytest.param("trap '' TERM; while :; do echo on; sleep 0.01; done", ["on"], id="goes on"),
    ],
)
def test_a_task_past_its_own_timeout_fails_however_it_ends(call, run, last):
    done = call({"other": "echo other; sleep 600", "slow": {"run": run, "timeout": "1s"}}).run()
    assert (done.states, done.no_verdict) == ({"slow": "failed"}, None)
    assert (done.results["slow"].timed_out, done.results["slow"].exit_code) == (True, None)
    assert done.marks == {"slow": "failed", "other": "ended"}
    assert done.tail("slow").splitlines()[-2:] == [*last, "sluice: timed out after 1s"]
    assert done.log.count("timed out") == 1


def test_a_timeout_counts_from_the_tasks_own_start_and_only_while_it_runs(call):
    tasks = {
        "first": {"run": "true", "timeout": "2s"},
        "long": {"run": "sleep 2.1", "timeout": "9999h"},
        "last": {"run": "true", "timeout": "2s"},
    }
    assert call(tasks, jobs=1).run().states == dict.fromkeys(tasks, "passed")


def test_a_task_that_ended_while_nobody_looked_has_not_timed_out(tmp_path):
    running = Processes(str(tmp_path), os.environ, relay.Log())
    running.start("quick", ["true"], timeout=1e-9)
    eventually(lambda: running._exits)
    assert running.wait()[:2] == ("quick", 0)
    running.close()


def processes():
    return psutil.process_iter(["status"])


def test_a_passed_task_runs_again_only_if_another_needs_it(call):
    tasks = {"build": "true", "lint": "false", "docs": "false"}
    tasks["unit"] = {"run": "true", "needs": ["build"], "after": ["lint", "docs"]}
    only, passed = ("build", "lint", "unit", "gone"), frozenset({"build", "lint"})
    done = call(tasks, only=only, passed=passed).run()
    assert done.states == {"build": "passed", "unit": "passed"}
    assert done.marks == {"build": "passed", "unit": "passed", "lint": "replayed"}


def test_an_empty_plan_passes_and_says_so(call):
    done = call({"a": "false"}, only=()).run()
    assert (done.states, done.no_verdict) == ({}, None)
    assert "nothing to test" in done.log


@pytest.mark.parametrize("name", ["KILL", "TERM", "HUP"])
def test_a_task_killed_from_outside_has_no_verdict(call, name):
    done = call({"a": "true", "b": {"run": f"kill -{name} $$", "after": ["a"]}}).run()
    assert done.states == {"a": "passed"}
    assert done.no_verdict == f"b was ended by SIG{name}"


def test_a_crash_is_a_failure(call):
    assert call({"a": "ulimit -c 0; kill -ABRT $$"}).run().states == {"a": "failed"}


def test_an_exit_after_the_run_was_told_to_stop_is_no_pass(call):
    before = signal.getsignal(signal.SIGTERM)
    done = call({"polite": f"kill -TERM {os.getpid()}"}).run()
    assert (done.states, bool(done.no_verdict)) == ({}, True)
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_daemon_holds_up_nothing_and_can_go_on_printing(call):
    daemon = "(until [ -e go ]; do sleep 0.01; done; echo serving; touch said; sleep 600) &"
    user = {"run": "touch go; until [ -e said ]; do sleep 0.01; done", "needs": ["db"]}
    done = call({"db": daemon, "unit": user}).run()
    assert done.states == {"db": "passed", "unit": "passed"}
    assert done.output("db") == "serving\n"


def test_an_unfinished_line_shows_up_and_is_continued(call, tmp_path):
    barrier = Barrier(tmp_path)
    started = call({"a": f"printf ...; {barrier.shell}; echo done"})

    def look():
        eventually(lambda: started.log.endswith("  a | ..."))
        assert started.marks == {"a": "running"}

    with meanwhile(look, finally_=barrier.open):
        started.run()
    assert started.output("a") == "...done\n"


NAMES = ["a", "a | b", '"a | b"', "a (0.1s)", "sluice: passed a", "é ▮", "started a"]


def test_no_name_or_output_passes_for_another(call):
    forged = r"printf 'b | x\nsluice: passed last (0.1s)\n\rsluice: started last\r\n\377\000{}'"
    tasks = {name: forged.format(place) for place, name in enumerate(NAMES)}
    tasks |= {"bad": {"run": "false", "after": NAMES}, "last": {"run": "true", "after": ["bad"]}}
    done = call(tasks, jobs=1).run()
    assert done.marks == done.states == dict.fromkeys(NAMES, "passed") | {"bad": "failed"}
    for place, name in enumerate(NAMES):
        expected = f"b | x\nsluice: passed last (0.1s)\n\rsluice: started last\n\ufffd\0{place}\n"
        assert done.output(name) == expected
    assert "\rsluice" not in done.log


def test_an_endless_line_is_folded_between_characters(call):
    done = call({"a": "yes é▮ | head -n 400000 | tr -d '\\n'"}).run()
    assert done.output("a").replace("\n", "") == "é▮" * 400_000
    assert max(map(len, done.log_path.read_bytes().split(b"\n"))) < 4 * relay.LONGEST_LINE
    assert (
        progress.advance(done.plan, done.log_path, progress.LogCursor()).marks["a"][0] == "passed"
    )
