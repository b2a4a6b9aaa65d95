"""Where a turn begins and ends."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.frontends.agents import faults, hook, turns
from sluice.frontends.agents.ledger import CAUSES, Event
from tests.frontends.agents.agent import BASE, Agent

PAYLOADS = Path(__file__).parent / "payloads"


def notification(task):
    return f"<task-notification>\n<task-id>{task}</task-id>\n</task-notification>"


def test_the_turn_runs_from_the_newest_prompt_until_its_stop(agent):
    assert agent.clock(5) == (None, None)
    agent.prompt(10)
    agent.stop(20)
    agent.prompt(288)
    assert agent.clock(540) == (252, False)
    assert agent.rows(540) == {"session": ["9m"], "turn": ["4m12s"]}
    agent.stop(600)
    assert agent.clock(9000) == (312, True)


def test_seconds_stay_visible_below_an_hour(claude):
    claude.prompt(0)
    assert [claude.rows(at)["turn"] for at in (3599, 3780)] == [["59m59s"], ["1h03m"]]


@pytest.mark.parametrize("source", ["startup", "resume", "clear"])
def test_a_new_generation_takes_on_no_earlier_turn(agent, source):
    agent.prompt(10)
    agent.start(100, source)
    assert agent.rows(130) == {"session": ["30s"]}
    agent.stop(140, retry=True)
    assert agent.clock(150) == (None, None)


def test_a_wake_up_does_not_reach_back_past_a_resume(claude):
    claude.prompt(10)
    claude.stop(20)
    claude.start(100, "resume")
    claude.prompt(110, notification("t"))
    assert claude.clock(115) == (5, False)


def test_a_compaction_moves_neither_clock(agent):
    agent.prompt(10)
    agent.start(50, "compact")
    assert agent.rows(70) == {"session": ["1m"], "turn": ["1m00s"]}


def test_stops_blocked_by_another_tool_are_folded_however_many(agent):
    agent.prompt(5, "Earlier")
    agent.stop(6)
    agent.prompt(10)
    agent.stop(20)
    for at in (30, 40, 50):
        agent.stop_blocked(at - 9, "Run the linter first.")
        agent.stop(at, retry=True)
        assert agent.clock(99) == (at - 10, True)
    assert [turn.bounces for turn in agent.turns(99)] == [0, 3]


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_command_after_a_stop_shows_that_the_turn_goes_on(project, client):
    agent = Agent(project, client)
    agent.prompt(10)
    agent.stop(20)
    agent.command(25)
    assert agent.clock(30) == (20, False)
    agent.stop(40, retry=True)
    assert agent.clock(99) == (30, True)


def test_an_interrupted_turn_is_not_folded_into_the_next(agent):
    agent.prompt(10, "Go on")
    agent.prompt(100, "Go on")
    agent.stop(108)
    assert agent.clock(200) == (8, True)
    assert [turn.interrupted for turn in agent.turns(200)] == [True, False]


@pytest.mark.parametrize(("client", "event"), [("claude", "StopFailure"), ("codex", "Interrupt")])
def test_an_interruption_that_the_client_reports_stops_the_clock(project, client, event):
    agent = Agent(project, client)
    agent.prompt(10)
    agent.fire(15, event)
    assert agent.clock(99) == (5, True)


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_neither_a_typed_in_prompt_nor_a_subagent_starts_a_turn(project, client):
    agent = Agent(project, client)
    agent.prompt(10)
    agent.fire(20, "UserPromptSubmit", prompt="And one more thing")
    theirs = {"agent_id": "sub", "turn_id": "other", "prompt_id": "other"}
    agent.fire(30, "UserPromptSubmit", prompt="Count the files", **theirs)
    agent.fire(35, "SubagentStop", **theirs)
    assert agent.clock(40) == (30, False)
    agent.stop(50)
    agent.command(60, **theirs)
    assert agent.clock(99) == (40, True)


def test_a_queued_prompt_starts_its_turn_at_the_stop_before(claude):
    claude.prompt(10)
    claude.fire(15, "UserPromptSubmit", prompt="Next")
    claude.stop(20)
    claude.turn += 1
    claude.command(26)
    assert claude.clock(30) == (10, False)


def test_a_forty_minute_background_job_is_part_of_its_turn(claude):
    claude.prompt(10)
    claude.stop(20, background_tasks=[{"id": "build"}])
    claude.prompt(2402, notification("build"))
    claude.stop(2410)
    assert claude.rows(2500)["turn"] == ["40m00s"]


def test_an_earlier_turns_background_job_is_no_part_of_the_newest(claude):
    for at in (10, 100):
        claude.prompt(at)
        claude.stop(at + 5, background_tasks=[{"id": "build"}])
    claude.prompt(2402, notification("build"))
    assert claude.clock(2410) == (8, False)


def test_a_stop_with_no_prompt_makes_up_no_turn(agent):
    assert "turn" not in agent.stop(5)["systemMessage"]
    agent.prompt(10)
    agent.stop(20)
    agent.turn += 1  # as after a `!command`
    agent.stop(5000)
    assert agent.clock(6000) == (10, True)


def test_duplicated_events_change_nothing(agent):
    agent.prompt(10)
    agent.fire(10.1, "UserPromptSubmit", prompt=agent.text)
    for at in (20, 20.1, 25):
        agent.stop(at)
    [turn] = agent.turns(99)
    assert (turn.elapsed, turn.bounces) == (10, 0)


def test_two_sessions_keep_their_own_clocks(project):
    one, other = Agent(project), Agent(project.branch("b"), "codex", "s2")
    one.prompt(10)
    other.prompt(20)
    one.stop(25)
    assert (one.clock(50), other.clock(50)) == ((15, True), (30, False))


def test_a_clock_that_steps_back_gives_no_negative_time(agent):
    agent.prompt(100)
    assert agent.rows(-50) == {"session": ["0s"], "turn": ["0s"]}
    agent.stop(40)
    assert agent.clock(200) == (0, True)


INSTANTS = st.floats(1, 1000)
EVENTS = st.sampled_from([(k, cause) for k, causes in CAUSES.items() for cause in causes]).flatmap(
    lambda pair: st.builds(
        Event,
        st.just(pair[0]),
        INSTANTS,
        st.just(pair[1]),
        st.none(),
        INSTANTS if pair[0] == "wait.ended" else st.none(),
    )
)


@given(st.lists(EVENTS, max_size=30), INSTANTS)
def test_any_history_gives_times_that_make_sense(events, now):
    listed = [*turns.walk(events, now)]
    assert all(0 <= turn.waited <= turn.elapsed + 1e-9 for turn in listed)
    starts = sum(event.kind == "turn.started" for event in events)
    assert len(listed) <= starts <= sum(1 + turn.bounces + turn.wakes for turn in listed)


# For each recording: when its last generation began, and each turn's start and end.
RECORDED = {
    "claude/compaction": (0, [(0.061, 3.533)]),
    "claude/interrupt": (0, [(3.708, None), (9.324, 10.423)]),
    "claude/plain-turn": (0, [(0.126, 2.306)]),
    "claude/queued-prompt": (0, [(3.743, 7.888), (7.888, 10.038)]),
    "claude/resume": (5.437, [(0.157, 2.239), (5.496, 6.553)]),
    "claude/stop-bounce": (0, [(0.156, 4.371)]),
    "claude/subagent": (0, [(0.071, 3.43)]),
    "claude/two-turns": (0, [(3.861, 5.945), (9.699, 11.036)]),
    "claude/wake": (0, [(3.904, 9.811)]),
    "codex/compaction": (0, [(0.034, 3.49)]),
    "codex/interrupt": (0, [(0.075, 3.002), (5.659, 6.804)]),
    "codex/plain-turn": (0, [(0.044, 2.289)]),
    "codex/resume-daemon": (12.849, [(0.048, 2.137), (12.885, 13.942)]),
    "codex/resume": (5.475, [(0.07, 2.16), (5.509, 6.617)]),
    "codex/stop-bounce": (0, [(0.034, 4.186)]),
    "codex/subagent": (0, [(0.034, 3.593)]),
    "codex/two-turns": (0, [(0.036, 2.128), (5.88, 7.126)]),
    "gemini/compaction": (0, [(3.585, 5.186), (6.82, 7.912), (9.653, 10.771)]),
    "gemini/interrupt": (0, [(3.627, None), (9.209, 10.411)]),
    "gemini/plain-turn": (0, [(0.038, 2.756)]),
    "gemini/resume": (7.895, [(0.041, 2.236), (7.961, 9.279)]),
    "gemini/stop-bounce": (0, [(0.088, 4.78)]),
    "gemini/subagent": (0, [(0.038, 2.915)]),
    "gemini/two-turns": (0, [(3.149, 5.555), (9.249, 11.119)]),
}


def case_of(path):
    return f"{path.parent.name.partition('-')[0]}/{path.stem}"


@pytest.mark.parametrize("path", sorted(PAYLOADS.glob("*/*.jsonl")), ids=case_of)
def test_recorded_payloads_replay_to_the_right_clock(project, path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    agent = Agent(project, case_of(path).partition("/")[0], rows[0]["stdin"]["session_id"])
    for row in rows:
        payload = json.dumps(row["stdin"] | {"cwd": str(project.path)})
        hook.respond(agent.client, payload.encode(), BASE + row["at"])

    generation, expected = RECORDED[case_of(path)]
    now = rows[-1]["at"]
    spans = [(t.started - BASE, t.started - BASE + t.elapsed, t.complete) for t in agent.turns(now)]
    assert [(round(a, 3), round(b, 3) if done else None) for a, b, done in spans] == expected
    began, ended = expected[-1]
    assert agent.clock(now) == (int(ended - began), True)
    assert agent.box(now)["session_elapsed_secs"] == pytest.approx(now - generation, abs=1.1)
    assert not faults.read(agent.repo)
