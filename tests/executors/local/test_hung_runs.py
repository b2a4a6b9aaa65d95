"""A hung run goes on, but no longer keeps a slot from anyone."""

import fcntl
import os
import time

import pytest

from sluice.executors.local import alive, slots
from sluice.executors.local.executor import LocalExecutor
from sluice.git import repository
from sluice.model.jobs import Job, Order
from sluice.model.runs import Hang, Run
from sluice.queue.driver.run_manager import RunManager
from sluice.store import opening, run_results, runs
from tests.executors.local.rig import command
from tests.executors.local.test_slots import Asker, wanting
from tests.project import eventually


@pytest.fixture
def hang(tmp_path):
    """Starts a run that is then found to be hung. Gives its slot and its folder."""

    def start(owner, alone=False):
        (slot := owner.take(alone)).assign_to(str(tmp_path))
        owner.mark_hung(str(tmp_path))
        return slot, str(tmp_path)

    return start


@pytest.mark.parametrize("alone", [False, True])
def test_its_slot_is_free_for_every_repository_and_overlap_is_still_marked(hang, tmp_path, alone):
    _, hung = hang(Asker("a", 1), alone)
    assert (Asker("a", 1).available(), Asker("b", 1).available()) == (1, 1)
    assert not slots.overlapped(hung)

    (later := tmp_path / "later").mkdir()
    Asker("b", 1).take().assign_to(str(later))

    assert (slots.overlapped(hung), slots.overlapped(str(later))) == (True, True)
    assert Asker("a", 1).available() == 0


def test_a_lone_run_waits_for_it_and_meanwhile_holds_nobody_back(hang, home):
    hung, _ = hang(Asker("c", 2))
    a, b = wanting(2, "a", "b")
    assert (a.available(), a.take(alone=True)) == (1, None)
    going = [b.take(), b.take()]
    assert all(going)

    going.pop().release()
    hung.release()
    assert (a.take(alone=True), b.take()) == (None, None)
    going.pop().release()
    assert a.take(alone=True)
    assert not list((home / ".cache/sluice/slots-1").glob("hung.*"))


def test_the_worker_offers_its_slot_and_starts_runs_past_a_lone_one(rig, barrier):
    repo, tip = repository.find(rig.project.path), rig.project.tip()
    job = Job(tip, None, command(barrier.shell), 60)
    with opening.for_writing(repo) as db:
        manager = RunManager(
            repo, db, LocalExecutor(rig.launcher, repo.run_dir), time.time, print, most=1
        )

        def assign(alone=False):
            run = Run(0, "main", None, tip, (), tip, "", "gate", False, alone, 60, None, "", "", 0)
            run_results.add_run(db, run, Order(0, job, {}))

        def offered():
            manager.poll()
            manager.offer(True)
            manager.apply_orders()
            manager.poll()
            return manager.offer(True).slots

        def started():
            return [run.id for run in runs.going(db) if run.started]

        assign(), assign(alone=True), assign()
        assert (offered(), started()) == (1, [1])

        runs.change(db, 1, hang=Hang("test", time.time()))
        assert (offered(), started()) == (2, [1, 3])  # one for run 3, and one for 2 to wait in

        barrier.open()
        eventually(lambda: offered() and runs.get(db, 2).ended)
        assert runs.get(db, 2).started > runs.get(db, 1).started
        assert not any(result.overlapped for result in run_results.results_of(db, [2]))


def test_a_view_that_is_asking_after_a_run_cannot_keep_it_from_starting(tmp_path):
    with open(tmp_path / alive.FILE, "wb") as asked:
        fcntl.flock(asked, fcntl.LOCK_SH)
        lock = alive.claim(str(tmp_path))

    assert alive.is_alive(str(tmp_path))
    os.close(lock)
    assert not alive.is_alive(str(tmp_path))
