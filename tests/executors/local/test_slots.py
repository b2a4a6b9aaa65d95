import os
import subprocess
import sys

from sluice.executors.local import slots
from sluice.executors.local.slots import Slots
from tests.executors.local.rig import Rig, command
from tests.project import Project


class Asker(Slots):
    """One repository, which asks for slots as its driver does."""

    wanted = False

    def available(self):
        return self.free(self._limit, self.wanted)


def wanting(limit, *names):
    """Repositories that have asked while the host was full."""
    busy = list(iter(Slots("busy", limit).take, None))
    repositories = [Asker(name, limit) for name in names]
    for repository in repositories:
        repository.wanted = True
        assert repository.available() == 0
    for slot in busy:
        slot.release()
    return repositories


def test_one_repository_may_have_every_slot_and_no_more():
    (a,) = wanting(2, "a")
    assert a.available() == 2
    first, _ = a.take(), a.take()
    assert (a.available(), a.take(), Slots("b", 2).take()) == (0, None, None)
    first.release()
    assert a.available() == 1


def test_a_host_with_no_slots_runs_nothing():
    (a,) = wanting(0, "a")
    assert (a.available(), a.take(), a.take(alone=True)) == (0, None, None)


def test_freed_slots_go_to_the_repository_that_has_fewer():
    (a,) = wanting(4, "a")
    held = [a.take() for _ in range(4)]
    (b,) = wanting(4, "b")
    for _ in range(2):
        held.pop().release()
        assert (a.take(), b.available()) == (None, 1)
        assert b.take()
    held.pop().release()
    assert (b.available(), a.available()) == (0, 1)


def test_slots_that_another_leaves_unused_are_not_kept_for_it():
    a, b = wanting(8, "a", "b")
    assert b.take()
    assert a.available() == 7


def test_repositories_that_outnumber_the_slots_take_turns():
    repositories, turns = wanting(1, "a", "b", "c"), ""
    for _ in range(7):
        taken = {name: r.take() for name, r in zip("abc", repositories, strict=True)}
        for name, slot in taken.items():
            if slot:
                turns += name
                slot.release()
    assert turns == "abcabca"


def test_a_lone_run_drains_the_host_and_then_holds_it():
    b, a = wanting(4, "b", "a")
    running = b.take()
    assert (a.take(alone=True), b.available(), b.take()) == (None, 0, None)
    running.release()
    assert b.take() is None
    lone = a.take(alone=True)
    assert (a.available(), b.available(), b.take(alone=True)) == (0, 0, None)
    lone.release()
    assert a.take(alone=True) is None
    assert b.take(alone=True)


def test_a_string_of_lone_runs_shuts_nobody_out():
    a, b = wanting(4, "a", "b")
    a.take(alone=True).release()
    assert a.take(alone=True) is None
    running = b.take()
    assert b.take() is None
    running.release()
    assert a.take(alone=True)


def test_slots_and_requests_lapse_with_their_process():
    script = "from sluice.executors.local.slots import *\n"
    script += "s = Slots('b'); s.free(2, True); s.take()\n"
    script += "s.take(alone=True); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        other.stdout.readline()
        assert Asker("a", 2).available() == 0
        other.kill()
    assert Asker("a", 2).available() == 2


def test_a_request_lapses_when_withdrawn_or_not_renewed(monkeypatch):
    b, _, a = wanting(3, "b", "suspended", "a")
    assert a.available() == 1
    b.withdraw()
    assert a.available() == 1
    monkeypatch.setattr(slots, "REQUEST_SECS", 0)
    assert a.available() == 3


def test_a_freed_slot_wakes_the_other_repositories(rig, tmp_path):
    with Rig(Project.create(tmp_path / "other"), tmp_path / "other-runs") as other:
        other.executor.free_slots(4, wanted=True)
        rig.run(command("true"))
        os.set_blocking(other.news, False)
        assert os.read(other.news, 1)
