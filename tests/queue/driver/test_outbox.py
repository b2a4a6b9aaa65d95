"""Whoever was to be told of an outcome is told, whatever happens to the driver."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.fleet import REMOTE, publish
from tests.frontends.agents.agent import Agent, context
from tests.policies import policy, states
from tests.project import eventually, processes_under, stop_processes_under

DIES_BEFORE_TELLING = """
import os, sys
from sluice.cli.main import main
from sluice.frontends.agents import outcomes
outcomes.announce = lambda *_: os.kill(os.getpid(), 9)
sys.exit(main())
"""
NO_DRIVER = {"CLAUDE_CODE_SESSION_ID": "s1", "SANDBOX_RUNTIME": "1"}


def submit_as_idle_agent(work):
    """Returns the agent, and the file that wakes its client."""
    agent = Agent(work)
    [watched] = agent.start()["hookSpecificOutput"]["watchPaths"]
    work.sluice("submit", "--no-wait", env=NO_DRIVER)
    return agent, Path(watched)


def drive_until_killed(work):
    argv = [sys.executable, "-c", DIES_BEFORE_TELLING, "drive"]
    assert subprocess.call(argv, cwd=work.path, env=os.environ) == -signal.SIGKILL


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_an_agent_is_woken_though_the_driver_is_killed_before_it_tells(
    project, store, request, monkeypatch
):
    project.policy(policy(main=REMOTE * (store == "postgres"), unit="test ! -e a.txt"))
    if store == "postgres":
        publish(project)
        monkeypatch.setenv("SLUICE_STORE", request.getfixturevalue("postgres_url"))
    agent, watched = submit_as_idle_agent(work := project.branch("a"))

    drive_until_killed(work)

    assert eventually(watched.read_text).startswith("#1@")  # with no command to start a driver
    assert "#1 a · failed unit" in eventually(lambda: context(agent.prompt(20_000)))


def test_the_next_driver_tells_if_all_of_sluice_was_killed(project, home):
    project.policy(policy(unit="true")).commit({"same": "main"})
    _, watched = submit_as_idle_agent(work := project.branch("a", {"same": "a"}, start="main~"))
    drive_until_killed(work)
    stop_processes_under(home)
    watched.write_text("")

    assert project.sluice("run", "--until-empty").stdout == ""
    assert watched.read_text().startswith("#1@")

    watched.write_text("")
    project.sluice("run", "--until-empty")
    assert watched.read_text() == ""


def test_a_locked_ledger_delays_the_telling_and_holds_up_no_landing(project):
    project.policy(policy(unit="test ! -e a.txt"))
    agent, watched = submit_as_idle_agent(project.branch("a"))
    with closing(sqlite3.connect(f"{agent.repo.state_dir}/ledger.db")) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        project.sluice("wait", 1, code=1)
        project.branch("b").sluice("submit")
        assert watched.read_text() == ""
    project.sluice("run", "--until-empty")

    assert watched.read_text().startswith("#1@")


def test_a_driver_waits_for_a_ledger_that_is_locked_for_longer_than_it_lingers(project):
    project.policy(policy(unit="test ! -e a.txt"))
    agent, watched = submit_as_idle_agent(project.branch("a"))
    with closing(sqlite3.connect(f"{agent.repo.state_dir}/ledger.db")) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        driver = project.spawn("run", "--until-empty")
        assert "agents cannot be told: the ledger: database is locked" in driver.stderr.readline()

    assert (driver.wait(), watched.read_text()[:3]) == (0, "#1@")


def test_a_driver_that_replaces_a_killed_one_still_sees_git_fail(project):
    project.policy(policy(unit="true"))
    first, second = (project.branch(name, {"README": name}) for name in "ab")
    submit_as_idle_agent(first)
    project.sluice("pause", env=NO_DRIVER)
    second.sluice("submit", "--no-wait", env=NO_DRIVER)
    submit_as_idle_agent(withdrawn := project.branch("c"))
    withdrawn.sluice("withdraw", env=NO_DRIVER)
    drive_until_killed(project)
    log = project.path / ".git/sluice/driver.log"
    eventually(lambda: log.exists() and "the last driver was killed" in log.read_text())

    project.sluice("resume")

    assert states(project, [1, 2]) == ["landed", "conflict"]


def test_a_command_sees_git_fail_though_its_parent_ignores_children(project):
    project.policy(policy(unit="true"))
    first, second = (project.branch(name, {"README": name}) for name in "ab")
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)

    codes = [each.spawn("submit", preexec_fn=ignore).wait() for each in (first, second)]

    assert codes == [0, 2]


def test_drivers_that_keep_being_killed_are_not_replaced_for_ever(project, home, tmp_path):
    project.policy(policy(unit="true"))
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'drive' in sys.orig_argv:\n"
        "    from sluice.queue.driver import loop\n"
        "    loop.drive = lambda *_: os.kill(os.getpid(), 9)\n"
    )
    project.sluice("pause", env={"PYTHONPATH": str(tmp_path)})

    log = project.path / ".git/sluice/driver.log"
    eventually(lambda: log.exists() and log.read_text().count("was killed") == 3)
    eventually(lambda: not processes_under(home))
    assert log.read_text().count("was killed") == 3
