"""An exit code means what the manual says, whatever becomes of the command's streams."""

import contextlib
import os
import resource
import select
import signal
import subprocess

import psutil
import pytest

from sluice.cli.waiting import exit_code
from sluice.model.records import Submission
from tests.frontends.agents.agent import Agent
from tests.policies import NO_BAD_FILES, policy
from tests.project import eventually

FAULTS = ("unread", "closed", "full")
_NO_ROOM = 2**40


@pytest.fixture
def spawn(project, tmp_path):
    """Starts a command with a fault in some of its standard streams."""

    def spawn(fault, descriptors, *args):
        def spoil():
            if fault == "closed":
                for descriptor in descriptors:
                    os.close(descriptor)
                return
            if fault == "unread":
                reader, spoilt = os.pipe()
                os.close(reader)
            else:  # macOS has no /dev/full
                spoilt = os.open(tmp_path / "full", os.O_WRONLY | os.O_CREAT)
                os.lseek(spoilt, _NO_ROOM, os.SEEK_SET)
                resource.setrlimit(resource.RLIMIT_FSIZE, (_NO_ROOM, _NO_ROOM))
            for descriptor in descriptors:
                os.dup2(spoilt, descriptor)

        return project.spawn(*args, preexec_fn=spoil)

    return spawn


def ending(process):
    """Its exit code, and what it said on standard error."""
    said = process.communicate(timeout=60)[1]
    return process.returncode, said


@pytest.mark.parametrize("fault", FAULTS)
def test_commands_that_act_keep_their_exit_codes(project, spawn, fault):
    project.policy(policy(unit=NO_BAD_FILES))
    for name in ("good", "bad", "late"):
        project.branch(name)
    for expected, *args in [
        (0, "submit", "good"),
        (1, "submit", "bad"),
        (1, "wait", "bad", "--json"),
        (0, "check"),
        (0, "pause"),
        (5, "submit", "late", "--timeout", "1s"),
        (2, "doctor"),
        (0, "withdraw", "late"),
        (4, "wait", "late"),
        (2, "withdraw", "good"),
        (2, "status", "99", "--json"),
        (64, "nonsense"),
    ]:
        assert ending(spawn(fault, (1, 2), *args))[0] == expected, args


def test_a_waiter_whose_reader_has_left_goes_on_to_the_outcome(project, barrier):
    project.policy(policy(unit=f"{barrier.shell}; {NO_BAD_FILES}"))
    with project.branch("bad").spawn("submit", stderr=subprocess.STDOUT) as waiter:
        assert waiter.stdout.readline().startswith("#1 bad")
        waiter.stdout.close()
        barrier.open()
        assert waiter.wait(60) == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_view_fails_if_its_answer_is_lost_unless_the_reader_left(project, spawn, fault):
    project.policy(policy(unit="seq 50000")).branch("a").sluice("submit")
    reason = {"closed": "Bad file descriptor", "full": "File too large"}.get(fault)
    said = f"sluice: standard output could not be written: {reason}\n"
    for view in ("status", "status --json", "log 1", "board", "--version", "submit --help"):
        assert ending(spawn(fault, [1], *view.split())) == ((3, said) if reason else (0, "")), view
    assert ending(spawn(fault, [1], "wait", 1)) == (0, said if reason else "")


def test_a_follower_stops_when_its_reader_leaves_though_the_log_is_quiet(project, barrier):
    project.policy(policy(unit=f"echo last; {barrier.shell}"))
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()
    follower = project.spawn("log", 1, "--follow", "--task", "unit")
    assert follower.stdout.readline() == "last\n"
    follower.stdout.close()
    assert ending(follower) == (0, "")


def test_a_slow_reader_of_a_non_blocking_pipe_gets_everything(project):
    project.policy(policy(unit="seq 50000")).branch("a").sluice("submit")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    view = project.spawn("log", 1, "--task", "unit", stdout=writer)
    eventually(lambda: not select.select([], [writer], [], 0)[1])
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read().split() == [str(n + 1) for n in range(50000)]
    assert ending(view) == (0, "")


def test_no_file_of_the_queue_becomes_a_standard_stream(project, spawn, barrier):
    project.policy(policy(unit=barrier.shell)).branch("a")
    waiter = spawn("closed", (0, 1, 2), "submit", "a")
    barrier.wait()
    files = psutil.Process(waiter.pid).open_files()
    assert any(file.path.endswith("queue.db") for file in files)
    assert min(file.fd for file in files) > 2
    barrier.open()
    assert ending(waiter)[0] == 0


@pytest.mark.parametrize("fault", [*FAULTS, None])
def test_an_outcome_that_could_not_be_printed_is_told_by_the_hook(project, spawn, fault):
    agent = Agent(project)
    agent.prompt(10)
    agent.outcome(11, 12)
    project.env = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": agent.session}
    assert ending(spawn(fault, [1], "wait", 1) if fault else project.spawn("wait", 1))[0] == 1
    assert ("decision" in agent.stop(20)) is bool(fault)


@pytest.mark.parametrize("fault", FAULTS)
def test_what_a_client_calls_always_exits_0(spawn, fault):
    for call in ("hook claude", "hook --help", "statusline", "statusline --help"):
        assert ending(spawn(fault, (0, 1), *call.split())) == (0, ""), call


def test_an_interrupted_hook_exits_0(project):
    hook = project.spawn("hook", "claude", stdin=subprocess.PIPE)
    with contextlib.suppress(BrokenPipeError):
        hook.stdin.write(" " * 2**20)  # more than a pipe holds, so the hook has begun to read
    hook.send_signal(signal.SIGINT)
    assert ending(hook) == (0, "")


@pytest.mark.parametrize("command", ["submit", "wait", "withdraw"])
def test_an_empty_name_is_not_the_current_branch(project, command):
    assert "is empty" in project.sluice(command, "", code=64).stderr


@pytest.mark.parametrize("state", ["failed", "passed", "testing", "from a newer sluice"])
def test_only_a_landing_gives_0(state):
    ended = Submission(1, "main", "a", "0" * 40, "agent", "host", 0.0, state=state, ended=1.0)
    assert exit_code(ended) == 3


def test_a_check_that_is_cut_short_goes_on_with_the_same_target(project, barrier):
    project.policy(policy(main="[branches.next]", unit=barrier.shell)).git("branch", "next")
    left = project.branch("a").json("check", "--to", "next", "--timeout", "1s", code=5)
    assert left["next"] == ["sluice check --to next"]
