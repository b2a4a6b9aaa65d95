"""This host's part: it starts the runs that were assigned to it, and reports how they went."""

import os
import time
from collections.abc import Callable

from sluice import host, targets
from sluice.errors import SluiceError
from sluice.git.repository import Repository
from sluice.rounds.harvest import Harvester
from sluice.runs import launch
from sluice.runs.folder import RunFolder
from sluice.runs.model import Job
from sluice.runs.slots import Slots
from sluice.store import runs
from sluice.store.database import Database, restore
from sluice.store.records import Order, Run, Worker


class Hands:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        launcher: launch.Launcher,
        now: Callable[[], float],
        log: Callable[[str], None],
    ) -> None:
        self._repo, self._db, self._launcher, self._now, self._log = repo, db, launcher, now, log
        self._rest, self._rests_until = 0.0, 0.0
        self._most = host.settings().max_runs
        self._slots = Slots(repo.common_dir, self._most)
        self._harvesters: dict[int, Harvester] = {}
        self._started = 0
        self.busy = False

    def collect(self) -> None:
        mine = runs.uncleared(self._db)
        going = [run for run in mine if run.started is not None and self._tend(run)]
        self._harvesters = {r.id: self._harvesters[r.id] for r in going if r.id in self._harvesters}
        self._started = len(going)

    def offer(self, wanted: bool) -> Worker:
        """How many runs of this repository the host can bear, those going included."""
        self._slots.want(wanted and self._most > 0)
        free = 0 if time.monotonic() < self._rests_until else self._slots.available()
        slots = min(self._most, self._started + free)
        return Worker(self._db.worker, host.name(), slots, host.cores(), 0.0)

    def obey(self) -> None:
        """Cancel and start runs as the store says."""
        mine = runs.uncleared(self._db)
        self.busy = bool(mine)
        for run in mine:
            if run.started is None and (run.cancelled or run.ended or not self._most):
                self._clear(run, "cancelled", "")
            elif run.cancelled or run.ended:
                harvester = self._harvesters.get(run.id)
                if run.ended or not (harvester and harvester.is_complete):
                    launch.cancel(self._repo.run_dir(run.id))
        for run in mine:
            if run.started is None and not (run.cancelled or run.ended) and not self._start(run):
                break  # in turn, or a run that must be alone would never get the host

    def close(self) -> None:
        self._slots.want(False)

    def _tend(self, run: Run) -> bool:
        """Returns whether it is still going."""
        folder = RunFolder(self._repo.run_dir(run.id))
        ending = folder.ending()
        if not launch.is_alive(folder.path):
            ending = launch.clear_up(folder.path)
        if run.id not in self._harvesters and (order := runs.order_of(self._db, run.id)):
            self._harvesters[run.id] = Harvester(self._db, run, order, folder)
        if run.ended is None and run.id in self._harvesters:
            self._harvesters[run.id].collect(self._now(), ending)
        elif ending:
            self._clear(run, ending.how, ending.reason)
        return ending is None

    def _start(self, run: Run) -> bool:
        order = runs.order_of(self._db, run.id)
        if order is None or not self._obtain(run):
            return True
        if (slot := self._slots.take(run.alone)) is None:
            return False
        try:
            # Stored first: a run that was begun and never recorded would go unwatched.
            with self._db.writing():
                runs.change(self._db, run.id, started=self._now())
            run_dir = self._repo.run_dir(run.id)
            if os.path.exists(run_dir):  # left by a store that was since removed
                import shutil

                shutil.rmtree(run_dir)
            self._launcher.start(run_dir, self._job(order), slot)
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
