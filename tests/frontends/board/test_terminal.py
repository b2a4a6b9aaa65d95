"""The terminal board and a waiter's display, on a real pseudo-terminal."""

import re
import signal
import sys
import termios

import psutil
import pytest

from tests.frontends.board.rig import Session, Terminal
from tests.policies import NO_BAD_FILES, policy
from tests.project import SLUICE, eventually

COLOUR = re.compile(rb"\x1b\[(\d+;)*[39]\d(;\d+)*m")


def is_as_found(terminal):
    echoes = termios.tcgetattr(terminal.device)[3] & termios.ECHO
    terminal.text()
    return echoes and not terminal.screen.cursor.hidden and terminal.output.endswith(b"\x1b[?1049l")


def test_the_board_follows_a_submission_from_an_empty_queue_to_its_failure(project, barrier):
    slow = {"run": f"{barrier.shell}; {NO_BAD_FILES}", "after": ["lint"]}
    project.policy(policy(main='timeout = "45m"', lint="true", **{"[red]e2e": slow}))
    agent = Session(project.branch("bad-変更")).begin_turn()
    with Terminal(project, "board") as terminal:
        terminal.shows(r"Nothing is waiting(.|\n)*repo-bad-変更  claude  working +turn \d+s$")

        submit = agent.spawn("submit")
        terminal.shows(r"^  1 ● #1 bad-変更  testing")
        terminal.shows(r"1/2 tasks · running \[red\]e2e \d+s · \d+s of 45m")
        terminal.shows("waiting on the queue  #1 testing")
        clock = terminal.shows(r"● \[red\]e2e .*━.* (\d+)s$")[1]
        terminal.shows(rf"● \[red\]e2e .* (?!{clock}s)\d+s$")

        for columns in (50, 100):
            terminal.resize(columns, 24)
            terminal.shows(rf"^(?=main .*1 in the queue$).{{{columns}}}$")
        barrier.open()
        terminal.shows(r"✗ #1 bad-変更  failed \[red\]e2e +\d+s ago")
        assert submit.wait() == 1
        agent.end_turn()
        terminal.shows(r"! claude in repo-bad-変更 has stopped(.|\n)*needs you")

        assert COLOUR.search(terminal.output)
        terminal.type("q")
        assert terminal.exit_code() == 0
        assert is_as_found(terminal)


def test_a_long_queue_is_cut_to_the_window_and_printed_whole_to_a_pipe(project):
    project.policy(policy(unit="true")).sluice("pause")
    project.branch("a")
    for number in range(1, 10):
        commit = project.git("commit-tree", "-p", "main", "-m", str(number), "a^{tree}")
        project.git("branch", f"{number}-{'long' * 30}", commit)
        project.sluice("submit", f"{number}-{'long' * 30}", "--no-wait")

    printed = project.sluice("board", env={"COLUMNS": "80"}).stdout
    assert re.search(r"paused(.|\n)*  9 ○ #9 9-longlong.*…  queued, 8 ahead", printed)
    assert max(map(len, printed.splitlines())) == 80
    assert "\x1b" not in printed

    with Terminal(project, "board", size=(80, 9), env={"NO_COLOR": "1"}) as terminal:
        terminal.shows(r"\+\d more in the queue")
        terminal.type("aG")
        terminal.shows(r"#9 9-long(.|\n)*lines \d+–\d+ of")
        terminal.resize(10, 2)
        terminal.type("\x03")
        assert terminal.exit_code() == 130
        assert is_as_found(terminal)
        assert not COLOUR.search(terminal.output)


def test_the_board_gives_the_terminal_back_when_suspended_or_ended(project):
    with Terminal(project, "board") as terminal:
        terminal.shows("q quit")
        terminal.type("\x1a")
        eventually(lambda: is_as_found(terminal))
        eventually(lambda: psutil.Process(terminal.process.pid).status() == "stopped")

        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.shows("q quit")
        terminal.process.terminate()
        assert terminal.exit_code() == 0
        assert is_as_found(terminal)


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}])
def test_a_waiter_redraws_in_place_and_leaves_only_the_outcome(project, barrier, env):
    project.policy(policy(main='timeout = "45m"', unit=barrier.shell))
    with Terminal(project.branch("a"), "submit", env=env) as terminal:
        first = terminal.shows(
            r"\A● #1 a · testing\n  0/1 tasks · running unit (\d+s) · \d+s of 45m$"
        )
        terminal.shows(rf"\A● #1 a · testing\n  0/1 tasks · running unit (?!{first[1]})\d+s")
        barrier.open()

        assert terminal.exit_code() == 0
        assert re.fullmatch(r"#1 a · landed on main as \w+ · took \d+s", terminal.text())
        assert bool(COLOUR.search(terminal.output)) == (not env)
        assert not terminal.screen.cursor.hidden


def test_a_waiter_with_nothing_to_show_loads_no_rich(project):
    project.policy(policy(unit="true")).branch("a").sluice("submit")
    with Terminal(
        project, "-X", "importtime", SLUICE, "wait", 1, program=sys.executable
    ) as terminal:
        assert terminal.exit_code() == 0
        assert b"sluice.cli.ticker" in terminal.output
        assert b" rich" not in terminal.output
