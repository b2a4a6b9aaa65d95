"""A hook never breaks or traps its client, and leaves the cause for `sluice doctor`."""

import json
import os
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from sluice.frontends.agents import health, hook, outcomes, stdin
from sluice.frontends.agents.ledger import ledger_path, reading, writing
from tests.frontends.agents.agent import BASE, CLIENTS, Agent, with_remote
from tests.project import Project


def kinds(agent):
    return [problem.kind for problem in health.problems(agent.repo)]


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b'{"hook_event_name": "Stop"',
        b"\xff\xfe\x00",
        b"[]",
        b"[" * 100_000,
        b'{"hook_event_name": "Teleport", "session_id": "s"}',
        b'{"hook_event_name": ["Stop"]}',
        b'{"hook_event_name": "SessionEnd", "session_id": 7}',
        b'{"hook_event_name": "SessionEnd", "session_id": "\\ud800"}',
    ],
    ids=lambda raw: repr(raw[:50]),
)
def test_a_bad_payload_gets_silence(project, raw):
    assert [hook.respond(client, raw, time.time()) for client in CLIENTS] == [""] * 3
    assert kinds(Agent(project)) == ["hook-bad-payload"]


@pytest.mark.parametrize("odd", [None, 7, [], [7, {"id": []}], {"command": 7}, "\ud800"])
def test_fields_of_the_wrong_type_count_as_missing(agent, odd):
    fields = dict.fromkeys(("prompt", "prompt_id", "turn_id", "background_tasks"), odd)
    agent.fire(10, "UserPromptSubmit", **fields)
    agent.fire(20, "Stop", **fields)
    assert (agent.clock(99), kinds(agent)) == ((10, True), [])


@pytest.mark.parametrize("args", [(), ("cursor",), ("claude", "--json")])
def test_wrong_arguments_exit_0(claude, args):
    done = claude.project.sluice("hook", *args, input=claude.payload("Stop"))
    assert (done.stdout, done.stderr, kinds(claude)) == ("", "", ["hook-usage"])


def test_a_large_prompt_starts_a_turn_and_a_huge_one_is_refused(claude):
    for size, left in ((5_000_000, []), (stdin.MAX_BYTES, ["hook-bad-payload"])):
        claude.turn += 1
        payload = claude.payload("UserPromptSubmit", prompt="x" * size)
        assert claude.project.sluice("hook", "claude", input=payload).stdout == ""
        assert (len(claude.turns(0)), kinds(claude)) == (1, left)


@pytest.mark.parametrize("args", [("hook", "claude"), ("statusline",)])
def test_input_that_never_ends_does_not_hold_it(project, args):
    with project.spawn(*args, stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0


def test_outside_a_repository_nothing_is_said_or_made(claude, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    for args in (("hook", "claude"), ("statusline",)):
        done = Project(folder).sluice(*args, input=claude.payload("Stop", cwd=str(folder)))
        assert (done.stdout, done.stderr) == ("", "")
    assert not list(folder.iterdir())
    assert kinds(claude) == ["hook-not-a-repository"]


def test_a_locked_ledger_never_blocks_a_stop_and_loses_no_outcome(claude):
    claude.prompt(10)
    claude.outcome(11, 12)
    with writing(claude.repo):
        assert "decision" not in claude.stop(20)
    assert kinds(claude) == ["hook-ledger-unusable"]
    assert claude.stop(30)["decision"] == "block"


def test_a_read_only_state_folder_never_blocks_a_stop_and_still_shows_the_box(claude):
    claude.prompt(10)
    claude.outcome(11, 12)
    state = Path(claude.repo.state_dir)
    for path in [*state.iterdir(), state]:
        path.chmod(0o500)
    # Root passes every permission check, unless it gives up the right to.
    humble = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    argv = [*humble, "sluice", "hook", "claude"]
    said = subprocess.check_output(argv, input=claude.payload("Stop"), text=True)
    state.chmod(0o700)
    assert list(json.loads(said)) == ["systemMessage"]
    assert "#1 failed unit" in said
    assert kinds(claude) == ["hook-ledger-unusable"]


def scribble(path):
    for suffix in ("-wal", "-shm"):
        os.unlink(f"{path}{suffix}")
    Path(path).write_bytes(b"precious junk " * 500)


def execute(sql):
    def harm(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute(sql)

    return harm


@pytest.mark.parametrize(
    "harm",
    [
        scribble,
        execute("DROP TABLE events"),
        execute("UPDATE events SET at = 'noon'"),
        execute("UPDATE events SET key = CAST(x'ff' AS TEXT)"),
        execute("UPDATE owners SET state = 'lost'"),
    ],
)
def test_a_damaged_ledger_is_set_aside_and_a_new_one_begun(claude, harm):
    claude.prompt(10)
    outcomes.mark_seen(claude.repo, claude.outcome(11, 12), "s1")
    harm(ledger_path(claude.repo))
    damaged = Path(ledger_path(claude.repo)).read_bytes()
    assert "turn" not in claude.rows(15)
    assert kinds(claude) == ["ledger-damaged"]

    assert "decision" not in claude.stop(20)
    [aside] = Path(claude.repo.state_dir).glob("ledger.damaged-*.db")
    assert aside.read_bytes() == damaged
    assert kinds(claude) == ["ledger-set-aside"]
    claude.prompt(30)
    assert claude.clock(35) == (5, False)


def test_a_newer_ledger_is_left_alone(claude):
    execute("PRAGMA user_version = 2")(ledger_path(claude.repo))
    assert claude.stop(20) == {}
    assert kinds(claude) == ["hook-ledger-too-new", "ledger-unusable"]


def test_a_shared_store_that_says_nothing_costs_only_the_queue_rows(project, tmp_path):
    with_remote(project, tmp_path, "true")
    agent = Agent(project)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.env = {"SLUICE_STORE": f"postgresql://u@127.0.0.1:{silent.getsockname()[1]}/db"}
        project.sluice("hook", "claude", input=agent.payload("UserPromptSubmit"))
        assert kinds(agent) == [], "with no word from the driver, a prompt does not ask"
        assert "turn " in project.sluice("hook", "claude", input=agent.payload("Stop")).stdout
    assert kinds(agent) == ["hook-store-slow"]


def test_32_sessions_at_once_lose_no_event(project):
    agents = [Agent(project, CLIENTS[n % 3], f"s{n}") for n in range(32)]

    def converse(agent):
        for event in ("SessionStart", "UserPromptSubmit", "Stop"):
            project.sluice("hook", agent.client, input=agent.payload(event, prompt="Hello"))

    with ThreadPoolExecutor(len(agents)) as pool:
        list(pool.map(converse, agents))
    assert kinds(agents[0]) == []
    with reading(agents[0].repo) as ledger:
        recorded = {tuple(e.kind for e in ledger.newest_first(agent.session)) for agent in agents}
    assert recorded == {("turn.completed", "turn.started", "session.started")}
    assert agents[0].rows(time.time() - BASE)["peers"] == ["31 idle"]


def test_no_prompt_or_reply_is_stored(agent):
    agent.prompt(10, "the secret question")
    agent.stop(20, last_assistant_message="a secret answer", prompt_response="a secret answer")
    files = [path for path in Path(agent.repo.state_dir).rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"turn.completed" in stored
    assert b"secret" not in stored
