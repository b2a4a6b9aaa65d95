"""This host's part: it starts the runs that were assigned to it, and reports how they went."""

import os
import sqlite3
import time
from collections.abc import Callable

from sluice import host, targets
from sluice.errors import SluiceError
from sluice.git.repository import Repository
from sluice.rounds.harvest import Harvester
from sluice.rounds.problems import Fault
from sluice.runs import launch
from sluice.runs.folder import RunFolder
from sluice.runs.heartbeat import Problem
from sluice.runs.model import Job
from sluice.runs.slots import Slots
from sluice.store import runs
from sluice.store.database import Database, Unavailable, restore
from sluice.store.records import Order, Run, Worker


class Hands:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        launcher: launch.Launcher,
        now: Callable[[], float],
        log: Callable[[str], None],
        most: int,
    ) -> None:
        db.reserve_worker()
        self._repo, self._db, self._launcher, self._now, self._log = repo, db, launcher, now, log
        self._rest, self._rests_until = 0.0, 0.0
        self._slots, self._may_start = Slots(repo.common_dir, most), True
        self._harvesters: dict[int, Harvester] = {}
        self._faults: dict[int, Fault] = {}
        self._discounted: set[int] = set()
        self._started = 0
        self._not_going: list[Run] = []
        self.busy = False
        self.crowded = False
        """Other repositories' runs leave this one no slot."""

    def limit(self, most: int, may_start: bool) -> None:
        """Runs that are going carry on, whatever the new limit."""
        self._slots.most, self._may_start = most, may_start

    def collect(self) -> None:
        mine = runs.uncleared(self._db)
        going = [r for r in mine if r.started is not None and self._attempt(r, self._tend)]
        ids = {run.id for run in mine}
        self._harvesters = {r.id: self._harvesters[r.id] for r in going if r.id in self._harvesters}
        self._faults = {id: fault for id, fault in self._faults.items() if id in ids}
        self._discounted &= ids
        self._started = sum(run.hang is None for run in going)
        self._not_going = [run for run in mine if run not in going]

    def offer(self, wanted: bool) -> Worker:
        """How many runs of this repository the host can bear, those going included unless hung."""
        most = self._slots.most
        is_open = most > 0 and self._may_start and time.monotonic() >= self._rests_until
        self._slots.want(wanted and is_open)
        free = self._slots.available() if is_open else 0
        self.crowded = is_open and not (self._started or free)
        # The leader counts the runs that are passed over, so each needs a place of its own.
        slots = min(most, self._started + free) + sum(map(self._is_passed_over, self._not_going))
        # No cores tell views that this host is not just busy, and will never run a check.
        return Worker(self._db.worker, host.name(), slots, host.cores() if most else 0, 0.0)

    def obey(self) -> None:
        """Cancel and start runs as the store says."""
        mine = runs.uncleared(self._db)
        self.busy = bool(mine)
        waiting = []
        for run in mine:
            if run.started is None and (run.cancelled or run.ended or not self._slots.most):
                self._clear(run, "cancelled", "")
            elif run.cancelled or run.ended:
                self._cancel(run)
            elif run.started is None:
                waiting.append(run)
        for run in waiting if self._may_start else ():
            if not self._attempt(run, self._start) and not self._is_passed_over(run):
                break  # in turn, or a run that must be alone would never get the host

    def problems(self) -> tuple[tuple[int, Problem], ...]:
        return tuple((id, fault.problem) for id, fault in self._faults.items() if fault.problem)

    def close(self) -> None:
        self._slots.want(False)

    def _attempt(self, run: Run, step: Callable[[Run], bool]) -> bool:
        """One run's fault is reported and tried again later, and the other runs go on."""
        fault = self._faults.get(run.id)
        if fault and not fault.is_due:
            return False
        try:
            done = step(run)
        except (Unavailable, sqlite3.OperationalError):
            raise
        except Exception as error:
            what = f"run {run.id} cannot be {'read' if run.started else 'started'}"
            self._faults.setdefault(run.id, Fault(what, self._log)).note(error)
            return False
        self._faults.pop(run.id, None)
        return done

    def _is_passed_over(self, run: Run) -> bool:
        """Whether it cannot get on for now, and later runs are not to wait for it."""
        if run.cancelled or run.hang:
            return False
        behind_hung = run.alone and run.started is None and self._slots.has_hung_run
        return behind_hung or run.id in self._faults

    def _cancel(self, run: Run) -> None:
        harvester = self._harvesters.get(run.id)
        if run.ended or not (harvester and harvester.is_complete):
            launch.cancel(self._repo.run_dir(run.id))
        if self._faults.pop(run.id, None):  # its end cannot be read, and nobody needs it
            self._clear(run, "cancelled", "")

    def _tend(self, run: Run) -> bool:
        """Returns whether it is still going."""
        folder = RunFolder(self._repo.run_dir(run.id))
        if run.hang and run.id not in self._discounted:
            self._slots.discount(folder.path)
            self._discounted.add(run.id)
            self._log(f"run {run.id} gives up its slot, because it is probably hung")
        ending = folder.ending()
        if not launch.is_alive(folder.path):
            ending = launch.clear_up(folder.path)
        if run.id not in self._harvesters and (order := runs.order_of(self._db, run.id)):
            self._harvesters[run.id] = Harvester(self._db, run, order, folder)
        if run.ended is None and run.id in self._harvesters:
            self._harvesters[run.id].collect(self._now(), ending)
            if ending and ending.how == "lost" and not run.cancelled:
                self._log(f"run {run.id} was lost, and has no outcome: {ending.reason}")
        elif ending:
            self._clear(run, ending.how, ending.reason)
        return ending is None

    def _start(self, run: Run) -> bool:
        """Returns whether its turn is over."""
        order, run_dir = runs.order_of(self._db, run.id), self._repo.run_dir(run.id)
        if order is None or not self._obtain(run):
            return True
        if os.path.exists(run_dir):  # left by a start that failed, or by another store
            import shutil

            if launch.is_alive(run_dir):
                launch.cancel(run_dir)
                return False
            shutil.rmtree(run_dir)
        if (slot := self._slots.take(run.alone)) is None:
            return False
        try:
            # Stored first: a run that was begun and never recorded would go unwatched.
            with self._db.writing():
                runs.change(self._db, run.id, started=self._now())
            self._launcher.start(run_dir, self._job(order), slot)
        except Exception:
            # It never began, so it must not count as lost: three losses turn a submission away.
            with self._db.writing():
                runs.change(self._db, run.id, started=None)
            raise
        finally:
            slot.release()
        return True

    def _obtain(self, run: Run) -> bool:
        if not self._db.shared:
            return True
        from sluice.git import remote

        try:
            name = targets.read(self._repo, run.target).remote or "origin"
            if run.chain:
                remote.obtain(self._repo, name, [run.commit])
            else:
                remote.fetch_tip(self._repo, name, run.target)
        except SluiceError as error:
            self._clear(run, "lost", f"{run.host} could not fetch it: {error.message}")
            # With no runs it would always be the freest host, and be given every one.
            self._rest = min(60.0, self._rest * 2 or 2.0)
            self._rests_until = time.monotonic() + self._rest
            self._log(f"offering no slots for {self._rest:.0f}s: {error.message}")
            return False
        self._rest = 0.0
        return True

    def _job(self, order: Order) -> Job:
        return restore(Job, order.job)._replace(common_dir=self._repo.common_dir)

    def _clear(self, run: Run, how: str, reason: str) -> None:
        with self._db.writing():
            runs.end(self._db, run.id, self._now(), how, reason=reason)
            runs.change(self._db, run.id, cleared=True)
