"""What each host says when a shared queue cannot move."""

import pytest

from sluice.system import heartbeat
from tests import stalls
from tests.fleet import REMOTE, Host, publish
from tests.policies import policy, states
from tests.project import eventually
from tests.stalls import SANDBOXED, problems, stall


@pytest.fixture
def remote(project, barrier, postgres_url):
    project.policy(policy(main=REMOTE, unit=barrier.shell))
    return publish(project)


def test_a_host_with_no_driver_sees_what_is_wrong_elsewhere(
    remote, home, postgres_url, barrier, monkeypatch
):
    laptop, server = (Host(remote, home, name, postgres_url, 0) for name in ("laptop", "server"))
    monkeypatch.setenv("HOME", str(laptop.home))
    laptop.branch("a").sluice("submit", "--no-wait", env=SANDBOXED)
    stalls.queued_long_ago(laptop)
    assert stall(laptop).startswith("no driver is running on any host")

    server.serve()
    assert stall(laptop).startswith("no host offers a slot, because [runs] max is 0")

    settings = server.home / ".config/sluice/config.toml"
    settings.write_text(settings.read_text().replace("max = 0", "max = 1"))
    barrier.wait()
    assert problems(laptop, code=0) == {}

    server.kill()
    with stalls.store(laptop) as db:
        db.set_fact(heartbeat.LAST_ROUND, f"{db.now() - 60} server")
    assert stall(laptop).startswith("the driver on server, which leads, has not finished a pass")

    with stalls.store(laptop) as db:
        db.rows("UPDATE workers SET expires = 0")
    [branch] = laptop.json("overview")["branches"]
    assert (branch["combinations"], branch["queue"][0]["state"]) == ([], "queued")


def test_a_driver_opens_the_store_that_the_settings_now_name(
    remote, home, postgres_server, postgres_url, barrier
):
    server = Host(remote, home, "server", postgres_url).serve()
    laptop = Host(remote, home, "laptop", url := postgres_server.new_database(), slots=0)
    laptop.branch("a").sluice("submit", "--no-wait")

    settings = server.home / ".config/sluice/config.toml"
    settings.write_text(settings.read_text().replace(postgres_url, url))
    barrier.open()

    assert states(laptop, [1]) == ["landed"]
    server.env["SLUICE_STORE"] = postgres_url
    eventually(lambda: server.json("overview")["hosts"] == [])
    assert server.driver.poll() is None
