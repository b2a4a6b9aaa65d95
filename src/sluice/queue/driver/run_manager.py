"""This host's part: it has an executor carry out the runs that were assigned to it."""

import time
from collections.abc import Callable

from sluice.executors.protocol import Executor
from sluice.git import remote, targets
from sluice.git.repository import Repository
from sluice.model.backoff import Backoff
from sluice.model.errors import SluiceError
from sluice.model.runs import Run, Worker
from sluice.queue import driver_log
from sluice.queue.driver.collector import Collector
from sluice.queue.driver.faults import RepeatedFault
from sluice.store import run_results, runs
from sluice.store.database import OUTAGES, Database
from sluice.system import host
from sluice.system.heartbeat import Problem


class RunManager:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        executor: Executor,
        now: Callable[[], float],
        log: Callable[[str], None],
        most: int,
    ) -> None:
        db.reserve_worker()
        self._repo, self._db, self._executor, self._now, self._log = repo, db, executor, now, log
        self._most, self._may_start = most, True
        self._fetching = Backoff(first=2.0, longest=60.0)
        self._collectors: dict[int, Collector] = {}
        self._faults: dict[int, RepeatedFault] = {}
        self._released: set[int] = set()
        self._slots_in_use = 0
        self._not_going: list[Run] = []
        self.busy = False
        self.crowded = False
        """Other repositories' runs leave this one no slot."""

    def limit(self, most: int, may_start: bool) -> None:
        """Runs that are going carry on, whatever the new limit."""
        self._most, self._may_start = most, may_start

    def poll(self) -> None:
        """Store what this host's runs have reported."""
        mine = runs.uncleared(self._db)
        going = [r for r in mine if r.started is not None and self._attempt(r, self._poll)]
        ids = {run.id for run in mine}
        self._collectors = {r.id: self._collectors[r.id] for r in going if r.id in self._collectors}
        self._faults = {id: fault for id, fault in self._faults.items() if id in ids}
        self._released &= ids
        self._slots_in_use = sum(run.hang is None for run in going)
        self._not_going = [run for run in mine if run not in going]

    def offer(self, wanted: bool) -> Worker:
        """How many runs of this repository the host can take, those going included unless hung."""
        most = self._most
        is_open = most > 0 and self._may_start and self._fetching.is_due(time.monotonic())
        free = self._executor.free_slots(most if is_open else 0, wanted)
        self.crowded = is_open and not (self._slots_in_use or free)
        # The leader counts the runs that are passed over, so each needs a place of its own.
        passed_over = sum(map(self._is_passed_over, self._not_going))
        slots = min(most, self._slots_in_use + free) + passed_over
        return Worker(self._db.worker, host.name(), slots, host.cores() if most else 0, 0.0)

    def apply_orders(self) -> None:
        """Cancel and start runs as the store says."""
        mine = runs.uncleared(self._db)
        self.busy = bool(mine)
        waiting = []
        for run in mine:
            if run.started is None and (run.cancelled or run.ended or not self._most):
                self._clear(run, "cancelled")
            elif run.cancelled or run.ended:
                self._cancel(run)
            elif run.started is None:
                waiting.append(run)
        for run in waiting if self._may_start else ():
            if not self._attempt(run, self._start) and not self._is_passed_over(run):
                break  # they start in order, or a run that must be alone would never get the host

    def problems(self) -> tuple[tuple[int, Problem], ...]:
        return tuple((id, fault.problem) for id, fault in self._faults.items() if fault.problem)

    def _attempt(self, run: Run, step: Callable[[Run], bool]) -> bool:
        """One run's fault is reported and tried again later, and the other runs go on."""
        fault = self._faults.get(run.id)
        if fault and not fault.backoff.is_due(time.monotonic()):
            return False
        try:
            done = step(run)
        except OUTAGES:
            raise
        except Exception as error:
            what = f"run {run.id} cannot be {'read' if run.started else 'started'}"
            self._faults.setdefault(run.id, RepeatedFault(what, self._log)).note(error)
            return False
        self._faults.pop(run.id, None)
        return done

    def _is_passed_over(self, run: Run) -> bool:
        """Whether it cannot start for now, and later runs should not wait for it."""
        if run.cancelled or run.hang:
            return False
        behind_hung = run.alone and run.started is None and self._executor.has_hung_run
        return behind_hung or run.id in self._faults

    def _cancel(self, run: Run) -> None:
        collector = self._collectors.get(run.id)
        if run.ended or not (collector and collector.is_complete):
            self._executor.cancel(run.id)
        if self._faults.pop(run.id, None):  # its end cannot be read, and nobody needs it
            self._clear(run, "cancelled")

    def _poll(self, run: Run) -> bool:
        """Returns whether it is still going."""
        if run.hang and run.id not in self._released:
            self._executor.release_slot(run.id)
            self._released.add(run.id)
            self._log(f"run {run.id} gives up its slot, because it is probably hung")
        if run.id not in self._collectors and (order := run_results.order_of(self._db, run.id)):
            self._collectors[run.id] = Collector(self._db, run, order)
        collector = self._collectors.get(run.id)
        report = self._executor.poll(
            run.id, run.started or 0, collector.stored if collector else ()
        )
        ending = report.ending
        if run.ended is None and collector:
            for failed in collector.collect(report, self._now()):
                driver_log.write(self._repo, f"{run.target}: {driver_log.failure(run, failed)}")
            if ending and report.damaged:
                self._log(f"run {run.id} has damaged records in {', '.join(report.damaged)}")
            if ending and ending.how == "lost" and not run.cancelled:
                self._log(f"run {run.id} was lost, and has no outcome: {ending.reason}")
        elif ending:
            self._clear(run, ending.how, ending.reason)
        return ending is None

    def _start(self, run: Run) -> bool:
        """Returns False if it must go on waiting."""
        if (order := run_results.order_of(self._db, run.id)) is None or not self._fetch(run):
            return True

        def set_started(when: float | None) -> None:
            with self._db.writing():
                runs.change(self._db, run.id, started=when)

        try:
            return self._executor.start(
                run.id, order.job, run.alone, lambda: set_started(self._now())
            )
        except Exception:
            # It never began, so it must not count as lost: three losses turn a submission away.
            set_started(None)
            raise

    def _fetch(self, run: Run) -> bool:
        """Get the run's commit, which another host may have built. If that fails, it is lost."""
        if not self._db.shared:
            return True
        try:
            name = targets.read(self._repo, run.target).remote or "origin"
            if run.chain:
                remote.obtain(self._repo, name, [run.commit])
            else:
                remote.fetch_tip(self._repo, name, run.target)
        except SluiceError as error:
            self._clear(run, "lost", f"{run.host} could not fetch it: {error.message}")
            # With no runs this would always be the freest host, and be given every one.
            self._fetching.note_failure(time.monotonic())
            self._log(f"offering no slots for {self._fetching.delay:.0f}s: {error.message}")
            return False
        self._fetching.reset()
        return True

    def _clear(self, run: Run, how: str, reason: str = "") -> None:
        with self._db.writing():
            runs.end(self._db, run.id, self._now(), how, reason=reason)
            runs.change(self._db, run.id, cleared=True)
