"""What sluice asks of PostgreSQL, and of a pooler in front of it."""

import os
import socket
from contextlib import ExitStack

import psycopg
import pytest

from sluice.model.errors import SluiceError
from sluice.store.postgres import Postgres
from tests.fleet import REMOTE, publish
from tests.policies import policy


def connect(url, lease=30):
    return Postgres(url, "sluice_00000000000000aa", "", lease, 30)


@pytest.fixture
def work(project):
    publish(project.policy(policy(main=REMOTE, unit="true")))
    return project.branch("a")


def test_a_server_that_vanishes_is_given_up_within_a_lease(postgres_url):
    first_probe = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE
    with connect(postgres_url, lease=20) as db:
        db.wait(0)
        with socket.socket(fileno=os.dup(db.news_descriptors()[1])) as link:
            idle, interval, count = (
                link.getsockopt(socket.IPPROTO_TCP, option)
                for option in (first_probe, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
            )

    assert idle + interval * count == 20


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_any_character_is_kept_whatever_the_url_asks(postgres_server, encoding):
    with connect(postgres_server.new_database(encoding) + "?client_encoding=LATIN1") as db:
        assert db.value("SELECT ?::text", "✗") == "✗"


def test_a_narrow_encoding_is_refused(work, postgres_server):
    work.env = {"SLUICE_STORE": postgres_server.new_database("LATIN1")}

    assert "createdb --encoding=UTF8" in work.sluice("submit", code=2).stderr
    assert [p["kind"] for p in work.json("doctor", code=2)["problems"]] == ["store-encoding"]


def test_a_pooler_in_transaction_mode_is_refused(work, postgres_server, postgres_url):
    with postgres_server.pooled(postgres_url, pool_mode="transaction") as url:
        work.env = {"SLUICE_STORE": url}

        assert "pool_mode to session" in work.sluice("submit", "--no-wait", code=2).stderr
        assert [p["kind"] for p in work.json("doctor", code=2)["problems"]] == ["store-pooled"]


@pytest.mark.parametrize("sessions", [2, 3])
def test_so_is_one_that_hands_out_its_sessions_in_turn(postgres_server, postgres_url, sessions):
    with postgres_server.pooled(postgres_url, pool_mode="transaction", server_round_robin=1) as url:
        with ExitStack() as others:
            for _ in range(sessions):
                others.enter_context(psycopg.connect(url)).execute("SELECT")

        with pytest.raises(SluiceError, match="shares sessions"):
            connect(url)


def test_a_pooler_in_session_mode_serves(work, postgres_server, postgres_url):
    with postgres_server.pooled(postgres_url, pool_mode="session") as url:
        assert "landed" in work.sluice("submit", env={"SLUICE_STORE": url}).stdout


def test_even_with_its_last_session(postgres_server, postgres_url):
    with (
        postgres_server.pooled(postgres_url, pool_mode="session", default_pool_size=1) as url,
        connect(url) as db,
    ):
        db.wait(0)
        with db.writing():
            pass
        assert not db.wait(0.05), "its own write is no news"
