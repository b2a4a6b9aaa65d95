"""What the box, the list of turns and the status line show."""

import json
import os
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from rich.cells import cell_len

from sluice.frontends.agents import box, caller, drawing, live_sessions, waits
from sluice.frontends.agents.drawing import Row
from sluice.frontends.agents.ledger import Event, ledger_path, reading, writing
from sluice.system import client_sandbox
from tests.frontends.agents.agent import BASE, Agent
from tests.project import Barrier, eventually

AS_CLAUDE = {"CLAUDE_CODE_SESSION_ID": "s1"}


def now():
    return time.time() - BASE


def test_the_frame():
    rows = [
        Row("session", ["9m"]),
        Row("turn", ["4m12s (2m05s waiting on the queue)"]),
        Row("queue", ["#7 testing · about 4m left", "2/3 tasks · running unit 40s · 1m10s of 45m"]),
    ]
    assert drawing.frame(rows) == [
        "┌─ sluice ──────────────────────────────────────────────┐",
        "│ session  9m                                           │",
        "│ turn     4m12s (2m05s waiting on the queue)           │",
        "│ queue    #7 testing · about 4m left                   │",
        "│          2/3 tasks · running unit 40s · 1m10s of 45m  │",
        "└───────────────────────────────────────────────────────┘",
    ]


@pytest.mark.parametrize("text", ["x" * 200, "a word " * 30, "试验 · " * 30, "a\u0301" * 99])
def test_long_and_wide_text_keeps_the_frame_square(text):
    lines = drawing.frame([Row("queue", [text])])
    [width] = {cell_len(line) for line in lines}
    assert width <= 72
    assert "".join(lines[1:-1]).count(text[0]) == text.count(text[0])


def test_the_stop_hook_shows_the_box_to_the_operator_alone(agent):
    agent.prompt(288)
    reply = agent.stop(540)
    assert list(reply) == ["systemMessage"]
    assert [line.strip("│ ") for line in reply["systemMessage"].split("\n")[2:4]] == [
        "session  9m",
        "turn     4m12s",
    ]


def test_the_session_is_the_named_one_else_the_callers_else_this_worktrees(project):
    elsewhere = project.branch("elsewhere")
    for at, (place, session) in enumerate([(project, "s1"), (project, "s2"), (elsewhere, "s3")]):
        Agent(place, session=session).prompt(at)
    assert project.json("box")["session"] == "s2"
    assert elsewhere.json("box", "--session", "s1")["turn_complete"] is False
    assert json.loads(elsewhere.sluice("box", "--json", env=AS_CLAUDE).stdout)["session"] == "s1"
    Agent(project, session="s2").fire(5, "SessionEnd")
    assert project.json("box")["session"] == "s1"


def test_with_no_evidence_there_are_no_rows_and_nothing_is_written(project):
    assert "sluice setup" in project.sluice("box").stdout
    shown = project.json("box", "--session", "nobody")
    assert [shown[key] for key in shown if key.startswith("turn_")] == [None] * 3
    assert project.json("turns")["turns"] == []
    assert project.sluice("statusline").stdout == ""
    assert not (project.path / ".git/sluice").exists()


@pytest.mark.parametrize(
    "harm", ["at = 'soon'", "at = -1", "kind = 'turn.begun'", "cause = 'whim'", "since = 3.0"]
)
def test_a_ledger_that_fails_validation_leaves_only_its_rows_out(claude, harm):
    claude.prompt(10)
    claude.outcome(11, 12)
    with sqlite3.connect(ledger_path(claude.repo)) as db:
        db.execute(f"UPDATE events SET {harm} WHERE kind = 'turn.started'")
    db.close()
    assert list(claude.rows(20)) == ["queue"]
    assert "#1 failed unit" in claude.project.sluice("box", "--session", "s1").stdout


def test_a_store_that_cannot_be_read_leaves_only_its_rows_out(claude):
    claude.prompt(10)
    Path(claude.repo.state_dir, "queue.db").write_text("not a database" * 100)
    assert list(claude.rows(20)) == ["session", "turn"]
    assert "turn     10s" in claude.stop(20)["systemMessage"]


def test_the_work_of_a_read_does_not_grow_with_the_ledger(claude):
    def steps():
        counted = []
        with reading(claude.repo) as ledger:
            ledger._connection.set_progress_handler(lambda: counted.append(1), 1)
            assert box.clocks(ledger, "s1", [], BASE + 99).turn.elapsed == 9
        return len(counted)

    def grow(size):
        past = [Event("turn.started", BASE, "prompt", "k"), Event("turn.completed", BASE, "stop")]
        with writing(claude.repo) as ledger:
            ledger.append("s1", *past * size)
        claude.prompt(90)
        with writing(claude.repo) as ledger:
            ledger.append("another", *past * size)

    grow(1)
    few = steps()
    grow(5000)
    assert steps() == few


def test_qa_is_the_newest_check_and_says_when_the_branch_has_moved(project):
    agent = Agent(project.branch("feature"))
    agent.outcome(0, 5, check=True)
    assert agent.rows(9) == {"qa": ["failed unit 4s ago · 5s"]}
    agent.outcome(10, 100, "passed", check=True)
    agent.outcome(10, 200, check=True, session="another")
    assert agent.rows(345) == {"qa": ["passed 4m ago · 1m30s"]}
    agent.project.commit({"more": ""})
    assert agent.rows(345) == {"qa": ["passed 4m ago · 1m30s · the branch has moved since"]}
    assert agent.box(345)["qa"]["moved"] is True


def test_peers_are_the_other_live_sessions(claude):
    for name in ("busy", "also busy", "idle", "gone"):
        Agent(claude.project, "codex", name).prompt(1)
    Agent(claude.project, "codex", "idle").stop(2)
    Agent(claude.project, "codex", "gone").fire(3, "SessionEnd")
    assert claude.rows(10)["peers"] == ["2 working, 1 idle"]
    assert claude.rows(2 * 3600)["peers"] == ["3 idle"]
    assert "peers" not in claude.rows(9 * 3600)


def test_overlapping_waits_count_once_and_only_within_the_turn(claude):
    claude.prompt(100)
    with writing(claude.repo) as ledger:
        for since, until in [(50, 110), (150, 200), (160, 170), (180, 215), (302, 400)]:
            ledger.append("s1", Event("wait.ended", BASE + until, since=BASE + since))
    claude.stop(352)
    assert claude.rows(500)["turn"] == ["4m12s (2m05s waiting on the queue)"]


def test_a_waiting_submit_shows_everywhere_and_stops_counting_when_killed(project, tmp_path):
    gate = Barrier(tmp_path)
    work = project.policy(f'[tasks.unit]\nrun = "{gate.shell}"').branch("feature")
    work.env, agent = AS_CLAUDE, Agent(work)
    agent.prompt(now())
    with work.spawn("submit") as waiter:
        gate.wait()
        eventually(lambda: "running unit" in (text := work.sluice("box").stdout) and "(" in text)
        assert [each.activity for each in live_sessions.read(agent.repo, time.time())] == [
            "waiting"
        ]
        given = json.dumps({"session_id": "s1", "workspace": {"current_dir": str(work.path)}})
        [line] = project.sluice("statusline", input=given).stdout.splitlines()
        assert line.startswith("turn ")
        assert "on the queue) · #1 testing · 0/1 tasks · running unit" in line
        waiter.send_signal(signal.SIGKILL)
    lived = now()
    waited = agent.box(lived + 100)["turn_waited_secs"]
    assert waited <= agent.clock(lived)[0]
    assert [each.activity for each in live_sessions.read(agent.repo, BASE + lived + 9)] == [
        "working"
    ]
    agent.stop(lived + 1000)
    assert not waits.read_pending(agent.repo, time.time())
    assert agent.box(lived + 2000)["turn_waited_secs"] == waited


def test_waiting_never_raises_for_want_of_a_ledger(claude):
    os.unlink(ledger_path(claude.repo))
    os.mkdir(ledger_path(claude.repo))
    with caller.waiting(claude.repo, "s1"):
        pass
    assert [wait.session for wait in waits.read_pending(claude.repo, time.time())] == ["s1"]


def test_turns_lists_one_a_line(claude):
    claude.prompt(10)
    claude.prompt(20)
    claude.stop(30)
    claude.stop(95, retry=True)
    claude.prompt(100)
    lines = [line.partition("  ")[2] for line in claude.project.sluice("turns").stdout.splitlines()]
    assert lines[:2] == ["10s · interrupted", "1m15s · 1 bounce"]
    assert lines[2].endswith(" · running")


def test_the_caller_is_known_from_the_environment_or_for_gemini_the_worktree(project, monkeypatch):
    here, there = Agent(project, "gemini", "here"), Agent(project.branch("b"), "gemini", "there")
    assert caller.identify(here.repo) == (None, None)
    monkeypatch.setenv("GEMINI_CLI", "1")
    assert caller.identify(here.repo) == (None, "gemini")
    here.prompt(1)
    there.prompt(2)
    Agent(project, "gemini", "idle").start(3)
    assert caller.identify(here.repo) == ("here", "gemini")
    assert caller.identify(there.repo) == ("there", "gemini")
    monkeypatch.delenv("GEMINI_CLI")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "outer")
    assert caller.identify(here.repo) == ("outer", "claude")
    monkeypatch.setenv("CODEX_SESSION_ID", "inner")  # Claude Code started Codex
    Agent(project, "claude", "outer").prompt(4)
    Agent(project, "codex", "inner").prompt(5)
    assert caller.identify(here.repo) == ("inner", "codex")


@pytest.mark.parametrize(
    ("names", "inside"),
    [("", False), ("SANDBOX", False), ("SANDBOX GEMINI_CLI", True), ("CODEX_SANDBOX", True)],
)
def test_a_sandbox_is_known_by_its_marks(claude, monkeypatch, names, inside):
    for name in names.split():
        monkeypatch.setenv(name, "1")
    assert client_sandbox.inside(claude.repo.common_dir) is inside
