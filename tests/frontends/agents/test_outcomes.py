"""An outcome reaches the agent that submitted it, once."""

import time
from pathlib import Path

import psutil
import pytest

from sluice.frontends.agents import health, outcomes
from sluice.frontends.agents.clients.payload import WAKE_UP
from sluice.model.records import ConflictReport, Failure
from sluice.system import locks
from tests.frontends.agents.agent import BASE, Agent, context, with_remote
from tests.postgres import Server
from tests.project import eventually

WOKEN = f"<task-notification>\n</task-notification>\n{WAKE_UP}"
SANDBOXED = {"CODEX_SESSION_ID": "s1", "CODEX_SANDBOX_NETWORK_DISABLED": "1"}


def test_an_unseen_failure_blocks_one_stop_and_the_retry_is_folded(agent):
    agent.prompt(10)
    agent.outcome(12, 15)
    reply = agent.stop(20)
    assert reply["decision"] == "block"
    assert reply["reason"].startswith("[sluice] #1 feature · failed unit · took 3s\n  | 1 != 2\n")
    assert agent.clock(25) == (15, False), "the bounce's own stop does not end the clock"
    agent.stop_blocked(21, reply["reason"])
    assert "decision" not in agent.stop(30, retry=True)
    assert agent.clock(99) == (20, True)
    assert not context(agent.prompt(100))


def test_blocked_stops_in_a_row_are_one_turn_and_come_to_an_end(agent):
    agent.prompt(10)
    for n in range(1, 9):
        agent.outcome(10 * n + 1, 10 * n + 2)
        agent.stop_blocked(10 * n + 6, agent.stop(10 * n + 5, retry=n > 1)["reason"])
    agent.outcome(91, 92)
    assert "decision" not in agent.stop(95, retry=True)
    [turn] = agent.turns(99)
    assert (turn.elapsed, turn.bounces) == (85, 8)
    assert "#9 feature · failed" in context(agent.prompt(100))


def test_two_tools_that_block_one_stop_leave_one_turn(agent):
    agent.prompt(10)
    agent.outcome(11, 12)
    agent.stop_blocked(21, "Run the linter first.\n" + agent.stop(20)["reason"])
    agent.stop(30, retry=True)
    assert agent.clock(99) == (20, True)


def test_a_second_copy_of_a_blocked_stop_does_not_end_the_turn(claude):
    claude.prompt(10)
    claude.outcome(11, 12, "conflict", conflict=ConflictReport(("app.py",), ()))
    assert "conflict with main in app.py" in claude.stop(20)["reason"]
    assert "decision" not in claude.stop(20.1)
    assert claude.clock(30) == (20, False)


def test_what_is_seen_fixed_or_anothers_blocks_no_stop(claude):
    claude.prompt(10)
    outcomes.mark_seen(claude.repo, claude.outcome(11, 12, branch="seen"), "s1")
    claude.outcome(11, 12, branch="theirs", session="s2")
    claude.outcome(11, 12, check=True)
    claude.outcome(13, 14)
    claude.outcome(15, 16, "landed")
    assert "decision" not in claude.stop(20)
    assert (
        context(claude.prompt(30)) == "[sluice] #4 feature · landed on main as aaaaaaaaaa · took 1s"
    )


def test_neither_an_onlooker_nor_a_later_check_keeps_the_stop_from_being_blocked(claude):
    claude.prompt(10)
    failed = claude.outcome(11, 12)
    claude.outcome(13, 14, "passed", check=True)
    for onlooker in (None, "s2"):
        outcomes.mark_seen(claude.repo, failed, onlooker)
    assert "#1 feature · failed" in claude.stop(20)["reason"]


def test_what_a_waiter_prints_after_codex_has_stopped_is_not_seen(project):
    agent = Agent(project, "codex")
    agent.prompt(10)
    agent.stop(20)
    outcomes.mark_seen(agent.repo, agent.outcome(11, 30), "s1")
    assert "failed unit" in context(agent.prompt(40))


@pytest.mark.parametrize(("age", "bounced"), [(2, False), (60, True)])
def test_codex_may_have_walked_away_from_a_long_wait(project, monkeypatch, age, bounced):
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: time.time() - age)
    agent = Agent(project, "codex")
    agent.prompt(10)
    outcomes.mark_seen(agent.repo, agent.outcome(11, 30), "s1")
    assert ("decision" in agent.stop(40)) is bounced


def test_a_late_outcome_is_given_at_the_next_prompt(agent):
    agent.prompt(10)
    agent.stop(20)
    agent.outcome(11, 30)
    assert "1 != 2" in context(agent.prompt(40))
    assert "decision" not in agent.stop(50)
    assert agent.clock(99) == (10, True)


def test_a_flood_of_failures_makes_a_short_and_inert_reason(claude):
    claude.prompt(10)
    tail = ("\x1b[2J" + "x" * 5000 + "\n") * 200
    for n in range(12):
        claude.outcome(11, 12, branch=f"b{n}", failure=Failure("submission", "un\x1bit", tail))
    reply = claude.stop(20)
    assert reply["reason"].count("[sluice] #") == 12
    assert len(reply["reason"]) < 10_000
    assert "\x1b" not in reply["reason"] + reply["systemMessage"]
    assert "+9 more" in reply["systemMessage"]


@pytest.mark.parametrize(("submitted", "clock"), [(101, 2408), (11, 8)])
def test_claude_is_woken_once_and_the_turn_that_submitted_goes_on(project, submitted, clock):
    agent = Agent(project)
    [watched] = agent.start()["hookSpecificOutput"]["watchPaths"]
    for at in (10, 100):
        agent.prompt(at)
        agent.stop(at + 5)
    outcomes.announce(agent.repo, agent.outcome(102, 200, "landed", branch="other"))
    assert not Path(watched).read_text(), "good news is not worth a model's turn"
    outcomes.announce(agent.repo, agent.outcome(submitted, 2499))
    assert Path(watched).read_text()
    assert [agent.fire(2499, "FileChanged") for _ in range(2)] == [WAKE_UP, ""]
    assert "1 != 2" in context(agent.prompt(2500, WOKEN))
    assert agent.clock(2508) == (clock, False)


@pytest.mark.parametrize("last", [None, "StopFailure", "SessionEnd"])
def test_a_session_that_is_working_interrupted_or_ended_is_not_woken(claude, last):
    claude.prompt(10)
    if last:
        claude.fire(15, last)
    claude.outcome(11, 20)
    assert claude.fire(21, "FileChanged") == ""


def test_a_wake_up_that_cannot_be_sent_is_left_for_doctor(project, monkeypatch):
    agent = Agent(project, "codex")
    agent.start()
    failed = agent.outcome(1, 2)
    monkeypatch.setenv("PATH", str(project.path))
    outcomes.announce(agent.repo, failed)
    assert [problem.kind for problem in health.problems(agent.repo)] == ["hook-wake"]
    assert "failed unit" in context(agent.prompt(40))


def test_only_a_repository_with_a_policy_briefs_the_agent(agent):
    assert not context(agent.start())
    agent.project.policy('[tasks.unit]\nrun = "true"')
    for source in ("startup", "compact"):
        assert "sluice submit" in context(agent.start(source=source))


@pytest.fixture
def sandboxed(project):
    work = project.policy('[tasks.unit]\nrun = "true"').branch("feature")
    agent = Agent(work, "codex")
    agent.prompt(time.time() - BASE)
    return agent


def test_the_stop_hook_starts_the_driver_that_a_sandbox_could_not(sandboxed):
    work = sandboxed.project
    work.sluice("submit", "--no-wait", env=SANDBOXED)
    assert not Path(sandboxed.repo.state_dir, "driver.lock").exists()
    work.sluice("hook", "codex", input=sandboxed.payload("Stop"))
    eventually(lambda: "feature.txt" in work.files())


def test_a_sandboxed_submit_that_waits_gets_a_driver(sandboxed):
    work, lock = sandboxed.project, f"{sandboxed.repo.state_dir}/porter.lock"
    command = sandboxed.payload("PreToolUse", tool_input={"command": "make land"})
    work.sluice("hook", "codex", input=command)
    eventually(lambda: locks.is_held(lock))
    assert "landed" in work.sluice("submit", env=SANDBOXED).stdout
    work.sluice("hook", "codex", input=sandboxed.payload("SessionEnd"))
    eventually(lambda: not locks.is_held(lock))


def test_an_outcome_on_a_shared_store_is_given_at_the_next_prompt(project, tmp_path):
    with_remote(project, tmp_path, "test ! -e feature.txt")
    work = project.branch("feature")
    agent = Agent(work)
    agent.prompt(10)
    agent.stop(20)

    def next_prompt():
        agent.turn += 1
        return work.sluice("hook", "claude", input=agent.payload("UserPromptSubmit")).stdout

    with Server() as server:
        work.env = {"SLUICE_STORE": server.new_database(), "CLAUDE_CODE_SESSION_ID": "s1"}
        work.sluice("submit", "--no-wait")
        # A busy machine may miss the hook's deadline, and then a later prompt must bring it.
        assert "#1 feature \\u00b7 failed unit" in eventually(next_prompt)
        assert next_prompt() == ""
