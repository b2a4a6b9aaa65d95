"""The server's safeguards, and its answers to bad input."""

import asyncio
import json
import re
import shutil
import signal
from contextlib import closing

import psutil

from sluice.frontends.board import source
from sluice.frontends.board.web.hub import Hub
from sluice.git import repository
from sluice.store import opening, targets
from tests.fleet import REMOTE, Host, publish
from tests.frontends.board.rig import Server, Session
from tests.policies import NO_BAD_FILES, outcomes, policy, submit_together
from tests.postgres import PASSWORD
from tests.postgres import Server as Postgres
from tests.project import eventually


def test_only_the_token_at_a_loopback_name_gets_in(project):
    server = Server(project)

    listening = [c.laddr for c in psutil.Process(server.process.pid).net_connections("tcp")]
    assert listening == [("127.0.0.1", server.port)]
    wrong = ("/", "/events", "/assets/board.js", f"/{'0' * 32}/", f"/{server.token}x/", "/%C3%A9/")
    for path in wrong:
        assert "sluice board --web" in server.get(path=path, status=403)
    for host in ("board.example", "localhost.example", "127.0.0.1:1@board.example", ""):
        assert "only at 127.0.0.1" in server.get(Host=host, status=403)
    assert "sluice" in server.get(Host="localhost:9000")
    assert server.open(path=f"/{server.token}").headers["location"] == server.url
    for address in ("assets/../app.py", "assets/%2e%2e/app.py", "assets/", "../../README"):
        server.get(address, status=404)
    for response in (server.open(), server.open(path="/"), server.open("assets/board.js")):
        rules = response.headers["content-security-policy"]
        assert rules.startswith("default-src 'none'")
        assert "unsafe" not in rules
        assert response.headers["referrer-policy"] == "no-referrer"
    events = server.open("events")
    assert events.readline().startswith(b"data: ")
    server.process.send_signal(signal.SIGINT)
    assert (server.process.communicate(timeout=30)[1], server.process.returncode) == ("", 130)
    assert not (project.path / ".git/sluice").exists()


def test_a_port_in_use_is_refused_if_it_was_named_and_passed_over_if_not(project):
    first, second = Server(project, port=None), Server(project, port=None)
    assert first.port != second.port

    said = project.sluice("board", "--web", "--port", first.port, code=2).stderr

    assert f"port {first.port} is in use" in said
    assert "is not a port" in project.sluice("board", "--web", "--port", 70000, code=64).stderr
    assert "--web" in project.sluice("board", "--port", 1, code=64).stderr


def test_what_is_unknown_or_cleared_away_gets_a_clear_answer_and_nothing_is_written(project):
    project.policy(policy(unit=NO_BAD_FILES))
    project.branch("bad"), project.branch("a", {"same": "a"}), project.branch("b", {"same": "b"})
    outcomes(project, submit_together(project, "bad", "a", "b"))
    project.sluice("run", "--until-empty")
    state = project.path / ".git/sluice"

    def files():
        found = (path for path in state.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in found if not path.name.endswith("-shm")}

    before, server = files(), Server(project)
    assert "There is no #9" in server.get("submission?n=9", status=404)
    assert "There is no #" in server.get(f"submission?n={10**17}", status=404)
    assert "needs a number" in server.get("submission?n=seven", status=400)
    assert "There is no run 99" in server.get("run?id=99", status=404)
    assert "no such page" in server.get("nowhere", status=404)
    assert "the nearest is unit" in server.get("log?id=1&task=unti", status=404)
    assert "needs a number" in server.get("log?id=1&after=x", status=400)
    assert json.loads(server.get(f"log?id=1&after={10**17}"))["lines"] == ""
    assert re.search(r"does not merge onto main.*#2.*same", server.get("submission?n=3"))
    for address in ("", "timeline", "timeline?last=1h", "timeline?last=x", "trends"):
        server.get(address)
    assert files() == before

    shutil.rmtree(state / "runs")
    assert "cleared away" in server.get("log?id=1", status=410)
    assert re.search(r"bad\.txt.*cleared away", eventually(lambda: cleared(server)))


def cleared(server):
    return "<run-log" not in (page := server.get("submission?n=1")) and page


def test_a_check_has_a_row_and_a_page(project, barrier):
    project.policy(policy(unit=barrier.shell))
    project.branch("a").spawn("check")
    barrier.wait()
    server = Server(project)

    assert 'href="submission?n=-1"' in server.get()
    assert "0/1 tasks" in server.get("submission?n=-1")
    assert "check of a" in server.get("timeline")


def test_twenty_pages_share_one_read_and_one_drawing(project, monkeypatch):
    monkeypatch.setattr(source, "_TICK_SECS", 3600)
    project.policy(policy(unit="true")).sluice("pause")
    drawn_from = []

    def draw(given):
        drawn_from.append(given.snapshot)

    async def browse(hub):
        streams = [hub.events() for _ in range(20)]
        for command in ("resume", "pause"):
            await asyncio.gather(*map(anext, streams))
            await asyncio.gather(*(hub.ask("front", draw) for _ in streams))
            with db.writing():
                targets.change(db, "main", paused=command == "pause")

    repo = repository.find(project.path)
    with opening.for_writing(repo) as db, closing(Hub(repo)) as hub:
        asyncio.run(browse(hub))

    assert [each.panels[0].view.target.paused for each in drawn_from] == [True, False]


def test_a_failing_target_raises_an_alert_and_a_mended_branch_no_longer_does(project):
    project.policy(policy(unit="test -e mended"))
    agent = Session(worktree := project.branch("a")).begin_turn()
    agent.sluice("submit", code=2)
    agent.end_turn()
    server = Server(project)

    assert re.search(r"<title>\(2\).*main fails unit by itself.*has stopped", server.get())
    assert server.get("submission?n=1").count("unit failed after") == 2

    worktree.commit({"mended": ""})
    worktree.sluice("submit")
    assert "Needs you" not in server.get()


def test_a_shared_store_shows_another_hosts_run_and_may_come_and_go(project, home, barrier):
    remote = publish(project.policy(policy(main=REMOTE, unit=barrier.shell)))
    with Postgres() as postgres:
        url = postgres.new_database()
        laptop, rack = Host(remote, home, "laptop", url, 0), Host(remote, home, "rack", url, 1)
        server = Server(laptop)
        events = server.open("events")
        assert events.readline().startswith(b"data: ")
        rack.serve()
        laptop.branch("a").sluice("submit", "--no-wait")
        barrier.wait()
        eventually(lambda: re.search(r"testing #1 on rack.*>\d+s of 1h<", server.get()))
        assert "log is on rack" in server.get("submission?n=1")

        postgres.stop()
        page = eventually(lambda: "trying again" in (page := server.get()) and page)
        assert "#1" in page
        assert PASSWORD not in page + server.get("trends", status=503)
        assert "cannot be used" in laptop.sluice("board", code=2).stderr
        postgres.start()
        eventually(lambda: "trying again" not in server.get())
