"""One queue on PostgreSQL, shared by several hosts."""

import re
import socket

import psycopg
import pytest

from sluice.git import repository
from sluice.store import opening
from sluice.store.postgres import Postgres
from sluice.views.reader import QueueReader
from tests import fleet
from tests.fleet import REMOTE, Host, publish
from tests.policies import NO_BAD_FILES, lines, policy, states, submit_together
from tests.postgres import PASSWORD
from tests.project import Barrier, Project, eventually


@pytest.fixture
def hosts(project, home, postgres_url):
    def make(check, main="", lease="30s", **slots):
        project.remote = publish(project.policy(policy(main=REMOTE + main, unit=check)))
        return [Host(project.remote, home, n, postgres_url, s, lease) for n, s in slots.items()]

    return make


def test_a_host_sees_anothers_run_as_a_time_and_gets_its_failure(hosts, barrier, home):
    laptop, server = hosts(f"env; {barrier.shell}; {NO_BAD_FILES}", laptop=0, server=1)
    server.serve()
    laptop.branch("bad").sluice("submit", "--no-wait")
    barrier.wait()

    assert re.match(r"#1 bad · testing on server\n\d+s of 1h\n", laptop.sluice("status", 1).stdout)
    assert "0/1 tasks · running unit" in server.sluice("status", 1).stdout
    [seen] = laptop.json("overview")["branches"][0]["combinations"]
    assert (seen["host"], seen["run_dir"], seen["progress"]) == ("server", None, None)
    barrier.open()
    assert laptop.json("wait", 1, code=1)["failure"]["tail"].endswith("bad.txt")
    assert "server" in laptop.json("log", 1, code=2)["error"]["message"]
    files = [p for p in home.rglob("*") if p.is_file() and p.name != "config.toml"]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


def test_the_queue_uses_every_hosts_slots(hosts, project, barrier, tmp_path):
    a, b = hosts(f"echo $HOST >> {tmp_path}/hosts; {barrier.shell}", "batch = 1", a=1, b=1)
    a.serve(), b.serve()
    a.branch("one"), a.branch("two")
    numbers = submit_together(a, "one", "two")

    eventually(lambda: sorted(lines(tmp_path / "hosts")) == ["a", "b"])
    barrier.open()
    assert states(b, numbers) == ["landed", "landed"]
    eventually(lambda: a.tip() == b.tip() == project.remote.tip())


def test_a_host_whose_checks_all_fail_blames_nobody(hosts, tmp_path):
    """It fails twice before the other host joins, whose passes must then be no control."""
    held, ran = Barrier(tmp_path), tmp_path / "ran"
    wait_on_the_tip = f"[ -e a.txt ] || {{ {held.shell}; }}"
    check = f"echo $HOST $(ls *.txt) >> {ran}; [ $HOST = well ] || {{ {wait_on_the_tip}; exit 1; }}"
    sick, well = hosts(check, sick=1, well=1)
    sick.serve().branch("a").sluice("submit", "--no-wait")
    held.wait()
    well.serve().branch("b").sluice("submit")
    held.open()

    assert states(well, [1]) == ["landed"]
    assert lines(ran)[:3] == ["sick a.txt", "sick", "well b.txt"]
    assert lines(ran)[-1] == "well a.txt b.txt"


def test_a_host_frozen_past_its_lease_can_neither_land_nor_report(hosts, project, tmp_path):
    held = Barrier(tmp_path)
    check = f"if [ $HOST = slow ]; then {held.shell}; exit 1; fi"
    slow, other = hosts(check, lease="3s", slow=1, other=1)
    slow.serve().branch("a").sluice("submit", "--no-wait")
    held.wait()

    with slow.frozen():
        landed = other.json("wait", 1)
        held.open()
    slow.branch("b", {"README": "x"}).sluice("withdraw", 1, code=2)
    eventually(lambda: "slow" in [host["name"] for host in other.json("overview")["hosts"]])

    assert slow.json("status", 1) == landed
    assert landed["landed_as"] == project.remote.tip()
    assert [task["failures"] for task in slow.json("stats")["tasks"] if task["name"] == "unit"] == [
        0
    ]


def test_three_hosts_weather_a_storm(tmp_path, home, postgres_server):
    (folder := tmp_path / "storm").mkdir()
    struck, ended = fleet.storm(folder, home, postgres_server, count=16, seed=1)

    assert (len(struck), ended.total()) == (4, 16)


def test_one_database_holds_several_repositories(hosts, tmp_path, home, postgres_url):
    [first] = hosts("true", first=1)
    other = Project.create(tmp_path / "other").policy(policy(main=REMOTE, unit="true"))
    second = Host(publish(other), home, "second", postgres_url)

    assert [host.branch("a").json("submit")["number"] for host in (first, second)] == [1, 1]


def test_status_makes_as_many_queries_for_a_long_queue_as_for_a_short_one(hosts, monkeypatch):
    [host] = hosts("true", only=0)
    host.sluice("pause")
    monkeypatch.setenv("HOME", str(host.home))
    repo, asked, execute = repository.find(host.path), [], Postgres.execute
    monkeypatch.setattr(Postgres, "execute", lambda *args: asked.append(1) or execute(*args))

    def queries_after(*names):
        for name in names:
            host.branch(name).sluice("submit", "--no-wait")
        asked.clear()
        with opening.for_reading(repo) as db:
            return len(QueueReader(repo, db).target_view("main").queue), len(asked)

    (short, few), (long, many) = queries_after("a"), queries_after("b", "c", "d")
    assert (short, long, many) == (1, 4, few)


def test_migrating_keeps_history_and_a_run_that_is_going(project, home, postgres_url, barrier):
    check = f"{NO_BAD_FILES} || exit 1; [ ! -e a.txt ] || {{ {barrier.shell}; }}"
    remote = publish(project.policy(policy(main=REMOTE, unit=check)))
    failed = project.branch("bad").json("submit", code=1)
    project.branch("a").sluice("submit", "--no-wait")
    barrier.wait()

    said = project.sluice("migrate", postgres_url).stdout

    assert ("Moved 2 submissions" in said, PASSWORD in said) == (True, False)
    assert project.json("status", code=2)["error"]["kind"] == "store-moved"
    project.env = {"SLUICE_STORE": postgres_url}
    assert "bad.txt" in project.sluice("log", 1).stdout
    other = Host(remote, home, "other", postgres_url, slots=0)
    assert other.json("status", 1) == failed | {"next": ["sluice log 1 --task unit"]}
    barrier.open()
    assert states(other, [2]) == ["landed"]
    assert other.branch("c").json("submit", "--no-wait")["number"] == 3


def test_migrating_never_overwrites_a_queue(hosts, project, postgres_url):
    [host] = hosts("true", host=1)
    host.branch("a").sluice("submit")
    project.branch("b").sluice("submit")

    assert project.json("migrate", postgres_url, code=2)["error"]["kind"] == "store-in-use"
    assert project.json("status", 1)["branch"] == "b"


def test_a_store_that_cannot_be_used_is_an_error_and_never_a_local_queue(project, postgres_url):
    def error(url):
        done = project.sluice("submit", "a", code=2, env={"SLUICE_STORE": url})
        assert PASSWORD not in done.stdout + done.stderr
        assert not (project.path / ".git/sluice").exists()
        return done.stderr

    project.policy(policy(unit="true")).branch("a")
    assert 'remote = "origin"' in error(postgres_url)
    publish(project.policy(policy(main=REMOTE, unit="true")))
    assert "postgresql://USER@HOST/DATABASE" in error(f"mysql://me:{PASSWORD}@127.0.0.1/queue")
    assert "%40" in error(postgres_url.replace(PASSWORD, f"x@{PASSWORD}"))
    assert "authentication failed" in error(postgres_url.replace(PASSWORD, f"{PASSWORD}x"))
    assert "does not exist" in error(f"{postgres_url}x")
    assert "cannot be used" in error(f"{postgres_url}?nonsense={PASSWORD}")
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        assert "refused" in error(re.sub(r":\d+/", f":{unserved.getsockname()[1]}/", postgres_url))

    project.sluice("pause", env={"SLUICE_STORE": postgres_url})
    with psycopg.connect(postgres_url) as connection:
        [(schema,)] = connection.execute(
            "SELECT schemaname FROM pg_tables WHERE tablename = 'facts'"
        )
        connection.execute(f"UPDATE {schema}.facts SET value = '99' WHERE name = 'version'")
    done = project.sluice("status", code=2, env={"SLUICE_STORE": postgres_url})
    assert "upgrade sluice" in done.stderr


def test_a_host_that_cannot_fetch_gives_way_as_leader_and_as_worker(hosts):
    broken, good = hosts("true", broken=2, good=1)
    broken.git("config", "remote.origin.uploadpack", "false")
    broken.serve(), good.serve()

    assert good.branch("a").json("submit")["state"] == "landed"


def test_two_hosts_may_each_have_a_branch_of_one_name(hosts):
    one, two, three = hosts("true", one=0, two=0, three=0)
    one.sluice("pause")
    mine, theirs, unsent = (h.branch("fix", {h.env["SLUICE_HOST"]: ""}) for h in (one, two, three))
    mine.sluice("submit", "--no-wait"), theirs.sluice("submit", "--no-wait")

    assert unsent.json("withdraw", code=2)["error"]["kind"] == "unknown-submission"
    assert mine.json("withdraw")["number"] == 1
    assert theirs.json("status")["state"] == "queued"
