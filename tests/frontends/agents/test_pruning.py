"""The ledger forgets sessions that have long been silent."""

import os
import sqlite3
from contextlib import closing

from sluice.frontends.agents.ledger import Event, SessionRow, ledger_path, writing
from sluice.git import repository
from sluice.queue.driver import cleanup
from sluice.store import opening
from tests.frontends.agents.agent import BASE, Agent

LONG_AGO = -31 * 86400


def ask(repo, sql):
    with closing(sqlite3.connect(ledger_path(repo))) as connection:
        return [value for (value,) in connection.execute(sql)]


def sessions(repo):
    return ask(repo, "SELECT id FROM owners UNION SELECT owner FROM events")


def test_pruning_keeps_the_file_from_growing(project):
    repo, old, pages = repository.find(project.path), BASE + LONG_AGO, []
    (lasting := Agent(project, session="lasting")).start(LONG_AGO)
    lasting.prompt(0)
    for month in range(3):
        with writing(repo) as ledger:
            for name in (f"{month}-{n}" for n in range(150)):
                ledger.save_session(SessionRow(name, "claude", None, old, old, "idle"))
                ledger.append(name, *[Event("prompt.queued", old)] * 20)
            ledger.append("no hooks, old", Event("prompt.queued", old))
            ledger.append(
                "no hooks, new", Event("prompt.queued", old), Event("prompt.queued", BASE)
            )
        with opening.for_writing(repo) as db:
            cleanup.clean_up(repo, db)
        os.unlink(f"{repo.state_dir}/swept")
        pages += ask(repo, "PRAGMA page_count")

    assert sessions(repo) == ["lasting", "no hooks, new"]
    assert lasting.box(0)["session_elapsed_secs"] == -LONG_AGO
    assert pages[-1] <= pages[0] + 2


def test_where_no_driver_runs_the_end_of_a_session_does_it(claude):
    Agent(claude.project, session="old").start(LONG_AGO)
    claude.fire(10, "SessionEnd")

    assert sessions(claude.repo) == [claude.session]
