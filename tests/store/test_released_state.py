"""A queue, a ledger and runs that release 0.1.0 stored, with work still queued, open whole.

`released/make.py` tells how they came about, and what each submission is.
"""

import fcntl
import json
import re
import sqlite3
from contextlib import ExitStack, closing

import psycopg
import pytest

from sluice.store import schema
from tests.project import Project, eventually
from tests.store.released import saved

QUEUED = (8, 9, 10, 11)
IN_A_SANDBOX = {"SANDBOX_RUNTIME": "1"}  # where a command writes to the store and starts no driver


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def released(tmp_path, url):
    return saved.restore(tmp_path / "repo", url, age=60)


def stored_version(project, url):
    with closing(
        psycopg.connect(url) if url else sqlite3.connect(project.path / ".git/sluice/queue.db")
    ) as db:
        room = "SELECT schemaname || '.' FROM pg_tables WHERE tablename = 'facts'"
        [(prefix,)] = db.execute(room) if url else [("",)]
        [(version,)] = db.execute(f"SELECT value FROM {prefix}facts WHERE name = 'version'")
    return int(version)


def comparable(now, then):
    """Both documents, without new fields, and without what has changed on purpose."""
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        pairs = [comparable(*pair) for pair in zip(now, then, strict=True)]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if isinstance(now, dict) and isinstance(then, dict):
        left_out = {"left_secs", "overdue"}  # these go by the clock
        if now.get("number") in QUEUED:
            left_out |= {"why", "next"}  # 0.1.0 did not say that a queue has no driver
        pairs = {key: comparable(now[key], then[key]) for key in then if key not in left_out}
        return {k: pair[0] for k, pair in pairs.items()}, {k: pair[1] for k, pair in pairs.items()}
    if isinstance(now, str):  # a step now names the branch's worktree
        now = re.sub(r"^git -C \S+ merge", "git merge", now)
    return now, then


def assert_says(project, said):
    for view, then in said.items():
        now = project.sluice(*view.split()).stdout
        if "--json" in view:
            now, then = comparable(json.loads(now), json.loads(then))
        assert now == then, view


def told(project, turn):
    """The headlines at a prompt. A hook gives a shared store half a second, so it may take two."""
    return re.findall(r"\[sluice\] #(\d+) \S+ · (\w+)", eventually(lambda: prompt(project, turn)))


def prompt(project, turn):
    reply = saved.hook(project, "UserPromptSubmit", prompt_id=turn, prompt="Go on")
    return json.loads(reply or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def test_views_say_what_the_release_said_before_and_after_the_upgrade(released, url):
    project, said = released
    # Runs outlive their driver. Without these locks, views would rightly leave them out as dead.
    with ExitStack() as locks:
        for alive in project.path.glob(".git/sluice/runs/*/alive"):
            fcntl.flock(locks.enter_context(alive.open()), fcntl.LOCK_EX)

        assert_says(project, said)
        assert stored_version(project, url) == 1

        project.sluice("resume", env=IN_A_SANDBOX)

        assert stored_version(project, url) == schema.VERSION
        assert_says(project, said)


def test_the_agent_is_told_once_of_what_it_had_not_seen(released):
    project, _ = released

    # A hook also starts the driver, so the queued work may end meanwhile.
    assert told(project, "3")[:2] == [("3", "conflict"), ("6", "landed")]
    saved.hook(project, "Stop", prompt_id="3", stop_hook_active=False)
    assert not re.search(r"\[sluice\] #[1-7] ", prompt(project, "4"))


def test_queued_work_is_carried_on(released, url):
    project, said = released
    [intent] = re.findall(r"\w+ Merge landing", project.git("log", "--all", "--format=%H %s"))
    before = json.loads(said["status main --json"])["tip"]
    bell = project.path / ".git/sluice/bells" / saved.SESSION.encode().hex()

    ended = [project.json("wait", n, code=1 if n == 11 else 0) for n in QUEUED]

    assert [each["state"] for each in ended] == ["landed", "landed", "landed", "failed"]
    assert ended[3]["failure"]["tail"] == "doomed.txt:broken"
    assert ended[0]["landed_as"] == intent.split()[0]
    tip = project.git("ls-remote", "origin", "main").split()[0] if url else project.tip()
    landings = project.git("rev-list", "--first-parent", "--reverse", f"{before}..{tip}")
    assert landings.split() == [each["landed_as"] for each in ended[:3]]

    assert project.tip() == tip
    assert project.git("status", "--porcelain") == ""
    assert (project.path / "price.txt").read_text() == "4\n"
    assert {"landing.txt", "running.txt", "stacked.txt"} <= project.files()
    assert not (project.path / ".git/index.lock").is_symlink()
    assert not (project.path / ".git/sluice/landing.json").exists()
    assert project.json("doctor")["problems"] == []

    settled = r"(status [1-7]|log [128]|turns) "
    assert_says(project, {view: said[view] for view in said if re.match(settled, f"{view} ")})

    eventually(lambda: bell.read_text().startswith("#11@"))
    assert "ended without landing" in eventually(lambda: saved.hook(project, "FileChanged"))
    assert told(project, "3") == [
        ("3", "conflict"),
        ("6", "landed"),
        ("8", "landed"),
        ("9", "landed"),
        ("10", "landed"),
        ("11", "failed"),
    ]


def test_a_failed_branch_can_be_mended_and_a_withdrawn_commit_stays_out(released):
    project, _ = released
    fails = Project(f"{project.path}-fails", project.env)
    fails.commit({"fails.txt": "mended\n"})

    assert fails.json("submit")["number"] == 12
    assert "#4" in project.branch("on-top", start="withdrawn").sluice("submit", code=2).stderr
    assert {"fails.txt", "withdrawn.txt"} & project.files() == {"fails.txt"}
