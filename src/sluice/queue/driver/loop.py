"""The loop that looks after one repository's queues for as long as there is work."""

import os
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sluice.config import host_settings
from sluice.executors.protocol import Executor
from sluice.git import landing
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.queue.driver.faults import RepeatedFault
from sluice.queue.driver.local_branch import bring_local_branch
from sluice.queue.driver.lock import DriverLock
from sluice.queue.driver.run_manager import RunManager
from sluice.queue.rounds.leader import Leader
from sluice.store import opening, run_results, submissions, targets, workers
from sluice.store.database import Database
from sluice.store.outbox import OutboxCursor
from sluice.system import heartbeat, host
from sluice.system.heartbeat import DriverReport, Problem

_SLOW_TIMER = 1.0  # for what sends no signal: a dead supervisor, cleared edits, a freed slot
_CLEAN_UP_EVERY = 3600.0
_LONGEST_OUTAGE = 600.0  # how long a detached driver tries while it cannot tell if there is work
_FINAL = ("already-running", "store-too-new", "other-machine")  # no later try can do better
_DELIVERY_PATIENCE = 30.0  # after this, an outcome that cannot be told waits for the next driver
_SAVING_TAKES = 0.1
_SHOW_LEAD_EVERY = 3.0


class Consumer(NamedTuple):
    """Is given the submissions that end. See `store/outbox.py`."""

    name: str | None
    consume: Callable[[list[Submission]], None]


class DriverOptions(NamedTuple):
    foreground: bool
    linger: float
    """How long to stay once there is no work."""
    executor: Executor
    consumers: Sequence[Consumer]
    log: Callable[[str], None]


def drive(repo: Repository, options: DriverOptions) -> None:
    """Most faults pass or are mended from outside, so report each and try again. Runs go on."""
    lock, driver, fault = DriverLock(repo), None, None
    may_retry = not options.foreground  # someone who has just typed the command wants the error
    while True:
        try:
            if not lock.take(options.foreground):
                return
            try:
                settings = host_settings.read()
                with opening.for_writing(repo) as db:
                    may_retry = True
                    (driver := Driver(repo, db, lock, options, settings)).run()
                if lock.is_gone or (lock.takeover_requested and not options.foreground):
                    return
            finally:
                lock.release()
            # A submit during shutdown starts no new driver, so check for work again.
            if not (driver.store_changed or _has_work(repo)):
                return
        except Exception as error:
            if not may_retry or (isinstance(error, SluiceError) and error.kind in _FINAL):
                raise
            if fault is None or (driver and driver.passes):
                fault, driver = RepeatedFault("the driver cannot go on", options.log), None
            fault.note(error)
            if not _wait_to_retry(repo, lock, fault, options):
                return


def _wait_to_retry(
    repo: Repository, lock: DriverLock, fault: RepeatedFault, options: DriverOptions
) -> bool:
    """The lock is free meanwhile, since a driver with another environment may do better."""
    heartbeat.write(repo.state_dir, DriverReport(fault.problem))
    time.sleep(fault.backoff.delay)
    if not os.path.isdir(repo.state_dir) or (lock.has_successor and not options.foreground):
        return False
    if options.linger == float("inf") or (work := _has_work(repo)):
        return True
    if work is None:
        return options.foreground or time.monotonic() - fault.since < _LONGEST_OUTAGE
    heartbeat.write(repo.state_dir, DriverReport())
    return False


def _has_work(repo: Repository) -> bool | None:
    """None if the store cannot say."""
    try:
        with opening.for_reading(repo) as db:
            return targets.need_driver(db, submissions.live(db))
    except Exception:
        return None


class Driver:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        lock: DriverLock,
        options: DriverOptions,
        settings: host_settings.HostSettings,
    ) -> None:
        self._repo, self._db, self._lock, self._options = repo, db, lock, options
        self._runs = RunManager(
            repo, db, options.executor, self.now, options.log, settings.max_runs
        )
        consumers = [*options.consumers, Consumer("local branches", self._catch_up)]
        self._cursors = {each: OutboxCursor(db, each.name) for each in consumers}
        self._undelivered: dict[Consumer, RepeatedFault] = {}
        self._settings = settings
        self._bad_settings: RepeatedFault | None = None
        self._lead_shown = float("-inf")
        self._leader: Leader | None = None
        self._latest, self._skew = run_results.latest_evidence(db), 0.0
        self._cleaned_up = time.monotonic()
        self.passes = 0
        self.store_changed = False
        """The settings name another store now, so another driver must take this one's place."""

    def now(self) -> float:
        """The store's time, but never going back: blame depends on what happened after what."""
        self._skew += max(0.0, self._latest + 1e-4 - (now := self._db.now()) - self._skew)
        self._latest = now + self._skew
        return self._latest

    def run(self) -> None:
        try:
            self._repair()
            self._loop()
            # Resigning loses its runs at once, and the change may be undone within the lease.
            if not (self.store_changed and self._runs.busy):
                workers.resign(self._db)
        finally:
            if self._leader:
                self._leader.background.finish()
            self._options.executor.close()

    def _loop(self) -> None:
        lock, idle_since = self._lock, time.monotonic()
        while not lock.is_gone and (self._options.foreground or not lock.takeover_requested):
            self._read_settings()
            if self.store_changed:
                return
            again, working = self._pass()
            self._report(working)
            if not (again and working):  # the next runs come first
                working |= self._deliver_outcomes()
            if working:
                idle_since = time.monotonic()
            left = self._options.linger - (time.monotonic() - idle_since)
            done = not working and left <= 0
            is_due = time.monotonic() - self._cleaned_up > _CLEAN_UP_EVERY
            if done or (is_due and (self._leader is None or self._leader.background.is_idle)):
                self._clean_up()
            if done:
                return
            timeout = 0 if again else _SLOW_TIMER if working else min(_SLOW_TIMER, left)
            lock.wait(timeout, self._db.news_descriptors())
            self.passes += 1

    def _read_settings(self) -> None:
        """While the file is invalid no run starts, since its job would fail on the same file."""
        log = self._options.log
        try:
            if (settings := host_settings.read()) != self._settings:
                time.sleep(_SAVING_TAKES)  # an editor may have emptied the file to write it anew
                settings = host_settings.read()
        except (SluiceError, OSError) as error:
            self._bad_settings = self._bad_settings or RepeatedFault("no run can start", log)
            self._bad_settings.note(error)
            self._runs.limit(self._settings.max_runs, may_start=False)
            return
        if settings != self._settings or self._bad_settings:
            log(f"the host's settings have changed; [runs] max is {settings.max_runs}")
        before, self._settings, self._bad_settings = self._settings, settings, None
        self._runs.limit(settings.max_runs, may_start=True)
        if (settings.store_url, settings.lease) != (before.store_url, before.lease):
            log("opening the store again, because [store] has changed")
            self.store_changed = True

    def _report(self, working: bool) -> None:
        problem = self._bad_settings.problem if self._bad_settings else None
        if not (problem or self._settings.max_runs or self._db.shared or self._runs.busy):
            error = host_settings.no_slots()
            problem = Problem(error.kind, error.message, error.next)
        report = DriverReport(problem, self._runs.problems(), self._runs.crowded)
        heartbeat.write(self._repo.state_dir, report if working else DriverReport())

    def _show_lead(self) -> None:
        """Other hosts cannot see this one's heartbeat, so it goes into the store too."""
        if self._db.shared and time.monotonic() - self._lead_shown >= _SHOW_LEAD_EVERY:
            self._lead_shown = time.monotonic()
            # Outside a transaction, so that it wakes no other host.
            self._db.set_fact(heartbeat.LAST_ROUND, f"{self._db.now()} {host.name()}")

    def _pass(self) -> tuple[bool, bool]:
        """Returns whether to pass again at once, and whether there is work."""
        db, again = self._db, False
        db.wait(0)  # clears the news so far, which the reads below take in
        self._runs.poll()
        live = submissions.live(db)
        working = targets.need_driver(db, live)
        offer = self._runs.offer(working)
        workers.offer(db, offer)
        if db.shared and self._leader and time.monotonic() < self._leader.rests_until:
            db.give_up_lead()
            self._show_lead()
        elif db.take_lead():
            self._leader = self._leader or Leader(
                self._repo, db, self.now, self._options.log, self._runs.apply_orders
            )
            again = self._leader.lead(live, workers.live_workers(db) if db.shared else [offer])
            self._show_lead()
        self._runs.apply_orders()
        return again, working or self._runs.busy

    def _deliver_outcomes(self) -> bool:
        """A consumer that fails holds up nothing. Returns whether to stay and try it again."""
        for consumer, cursor in self._cursors.items():
            fault = self._undelivered.get(consumer)
            if fault is None or fault.backoff.is_due(time.monotonic()):
                try:
                    cursor.deliver(consumer.consume)
                    self._undelivered.pop(consumer, None)
                except Exception as error:
                    fault = fault or RepeatedFault(
                        f"{consumer.name} cannot be told", self._options.log
                    )
                    self._undelivered.setdefault(consumer, fault).note(error)
        now = time.monotonic()
        return any(now - each.since < _DELIVERY_PATIENCE for each in self._undelivered.values())

    def _catch_up(self, ended: list[Submission]) -> None:
        for target in {s.target for s in ended if s.remote and s.landed_on}:
            try:
                bring_local_branch(self._repo, target, fetch=self._db.shared)
            except SluiceError as error:
                self._options.log(f"the local branch stays behind: {error.message}")

    def _repair(self) -> None:
        try:
            landing.repair(self._repo)
        except SluiceError as error:  # the next landing meets it again, and shows it in `status`
            self._options.log(error.message)

    def _clean_up(self) -> None:
        from sluice.queue.driver.cleanup import clean_up

        # The leader remembers which commits it has pinned, and some pins are about to go.
        self._cleaned_up, self._leader = time.monotonic(), None
        try:
            clean_up(self._repo, self._db)
        except (SluiceError, OSError) as error:
            self._options.log(f"could not clean up: {error}")
