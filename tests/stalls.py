"""Brings a queue into the states in which it cannot move, without waiting for time to pass."""

import contextlib
import os
import time

import psutil

from sluice.git import repository
from sluice.model.runs import Hang
from sluice.store import opening, runs
from sluice.system import heartbeat
from tests.project import eventually, processes_under

SANDBOXED = {"SANDBOX_RUNTIME": "1"}
"""A command with this starts no driver."""


def state_dir(project):
    return repository.find(project.path).state_dir


@contextlib.contextmanager
def store(project):
    with opening.for_writing(repository.find(project.path)) as db, db.writing():
        yield db


def queued_long_ago(project):
    with store(project) as db:
        db.rows("UPDATE submissions SET submitted = submitted - 60")


def silent_for_long(project):
    """As if a minute had passed since a driver last reported, or was started."""
    for name in (heartbeat.REPORT, heartbeat.STARTED):
        with contextlib.suppress(FileNotFoundError):
            path = os.path.join(state_dir(project), name)
            os.utime(path, (then := os.path.getmtime(path) - 60, then))


def driver_of(project):
    return psutil.Process(eventually(lambda: heartbeat.holder(state_dir(project)).pid))


def kill_all_but_the_board(home):
    """All are suspended first, so that none sees another die."""

    def victims():
        found = []
        for process in processes_under(home):
            with contextlib.suppress(psutil.Error):
                if {"supervise", "drive"} & set(process.cmdline()):
                    found.append(process)
        return found

    doomed = victims()
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                act(process)
    eventually(lambda: not victims())


def mark_hung(project, run=1, task="unit"):
    with store(project) as db:
        runs.change(db, run, hang=Hang(task, time.time()))


def stall(project, number=1):
    return eventually(lambda: project.json("status", number)["stalled"])


def problems(project, code=2):
    return {p["kind"]: p for p in project.json("doctor", code=code)["problems"]}
