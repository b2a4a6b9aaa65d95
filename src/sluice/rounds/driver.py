"""The loop that looks after one repository's queues for as long as there is work."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from sluice import host
from sluice.errors import SluiceError
from sluice.git import landing
from sluice.git.repository import Repository
from sluice.rounds.leader import Leader, has_work
from sluice.rounds.local_branch import bring_local_branch
from sluice.rounds.post import Post
from sluice.rounds.problems import Fault
from sluice.rounds.worker import Hands
from sluice.runs import heartbeat
from sluice.runs.heartbeat import Problem, Report
from sluice.runs.launch import Launcher
from sluice.store import opening, runs, submissions, targets, workers
from sluice.store.database import Database
from sluice.store.records import Submission

_SLOW_TIMER = 1.0  # for what sends no signal: a dead supervisor, cleared edits, a freed slot
_SWEEP_EVERY = 3600.0
_OUTAGE_BORNE = 600.0  # how long a detached driver tries while it cannot tell if there is work
_FINAL = ("already-running", "store-too-new", "other-machine")  # no later try can do better
_SAVING_TAKES = 0.1
_SHOW_LEAD_EVERY = 3.0


class Terms(NamedTuple):
    foreground: bool
    linger: float
    """How long to stay once there is no work."""
    on_outcome: Callable[[Submission], None]
    log: Callable[[str], None]


def drive(repo: Repository, terms: Terms, launcher: Launcher) -> None:
    """Most faults pass or are mended from outside, so report each and try again. Runs go on."""
    post, driver, fault = Post(repo), None, None
    may_retry = not terms.foreground  # someone who has just typed the command wants the error
    while True:
        try:
            if not post.take(terms.foreground):
                return
            try:
                settings = host.settings()
                with opening.for_writing(repo) as db:
                    may_retry = True
                    (driver := Driver(repo, db, post, launcher, terms, settings)).run()
                if post.is_gone or (post.relieved and not terms.foreground):
                    return
            finally:
                post.leave()
            # Whoever queued something while the post was being left woke nobody.
            if not (driver.store_changed or _has_work(repo)):
                return
        except Exception as error:
            if not may_retry or (isinstance(error, SluiceError) and error.kind in _FINAL):
                raise
            if fault is None or (driver and driver.passes):
                fault, driver = Fault("the driver cannot go on", terms.log), None
            fault.note(error)
            if not _wait_to_retry(repo, post, fault, terms):
                return


def _wait_to_retry(repo: Repository, post: Post, fault: Fault, terms: Terms) -> bool:
    """The post is free meanwhile, since a driver with another environment may do better."""
    heartbeat.write(repo.state_dir, Report(fault.problem))
    time.sleep(fault.delay)
    if not os.path.isdir(repo.state_dir) or (post.has_successor and not terms.foreground):
        return False
    if terms.linger == float("inf") or (work := _has_work(repo)):
        return True
    if work is None:
        return terms.foreground or time.monotonic() - fault.since < _OUTAGE_BORNE
    heartbeat.write(repo.state_dir, Report())
    return False


def _has_work(repo: Repository) -> bool | None:
    """None if the store cannot say."""
    try:
        with opening.for_reading(repo) as db:
            return _work_in(db, submissions.live(db))
    except Exception:
        return None


class Driver:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        post: Post,
        launcher: Launcher,
        terms: Terms,
        settings: host.Settings,
    ) -> None:
        self._repo, self._db, self._post, self._terms = repo, db, post, terms
        self._hands = Hands(repo, db, launcher, self.now, terms.log, settings.max_runs)
        self._settings = settings
        self._bad_settings: Fault | None = None
        self._lead_shown = float("-inf")
        self._leader: Leader | None = None
        self._live: set[int] = set()
        self._behind: set[str] = set()
        self._latest, self._skew = runs.latest_evidence(db), 0.0
        self._swept = time.monotonic()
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
            if not (self.store_changed and self._hands.busy):
                workers.resign(self._db)
        finally:
            if self._leader:
                self._leader.background.finish()
            self._hands.close()

    def _loop(self) -> None:
        post, idle_since = self._post, time.monotonic()
        while not post.is_gone and (self._terms.foreground or not post.relieved):
            self._read_settings()
            if self.store_changed:
                return
            again, working = self._pass()
            self._report(working)
            if working:
                idle_since = time.monotonic()
            left = self._terms.linger - (time.monotonic() - idle_since)
            done = not working and left <= 0
            is_due = time.monotonic() - self._swept > _SWEEP_EVERY
            if done or (is_due and (self._leader is None or self._leader.background.is_idle)):
                self._sweep()
            if done:
                return
            if not again:
                self._catch_up()
            timeout = 0 if again else _SLOW_TIMER if working else min(_SLOW_TIMER, left)
            post.wait(timeout, self._db.news_descriptors())
            self.passes += 1

    def _read_settings(self) -> None:
        """While the file is invalid no run starts, since its job would fail on the same file."""
        try:
            if (settings := host.settings()) != self._settings:
                time.sleep(_SAVING_TAKES)  # an editor may have emptied the file to write it anew
                settings = host.settings()
        except (SluiceError, OSError) as error:
            self._bad_settings = self._bad_settings or Fault("no run can start", self._terms.log)
            self._bad_settings.note(error)
            self._hands.limit(self._settings.max_runs, may_start=False)
            return
        if settings != self._settings or self._bad_settings:
            self._terms.log(f"the host's settings have changed; [runs] max is {settings.max_runs}")
        before, self._settings, self._bad_settings = self._settings, settings, None
        self._hands.limit(settings.max_runs, may_start=True)
        if (settings.store_url, settings.lease) != (before.store_url, before.lease):
            self._terms.log("opening the store again, because [store] has changed")
            self.store_changed = True

    def _report(self, working: bool) -> None:
        problem = self._bad_settings.problem if self._bad_settings else None
        if not (problem or self._settings.max_runs or self._db.shared or self._hands.busy):
            error = host.no_slots()
            problem = Problem(error.kind, error.message, error.next)
        report = Report(problem, self._hands.problems(), self._hands.crowded)
        heartbeat.write(self._repo.state_dir, report if working else Report())

    def _show_lead(self) -> None:
        """Other hosts cannot see this one's heartbeat."""
        if self._db.shared and time.monotonic() - self._lead_shown >= _SHOW_LEAD_EVERY:
            self._lead_shown = time.monotonic()
            # Outside a transaction, so that it wakes no other host.
            self._db.set_fact(heartbeat.LAST_ROUND, f"{self._db.now()} {host.name()}")

    def _pass(self) -> tuple[bool, bool]:
        """Returns whether to pass again at once, and whether there is work."""
        db, again = self._db, False
        db.wait(0)  # what is read from here on takes in all news so far
        self._hands.collect()
        live = submissions.live(db)
        self._announce(live)
        working = _work_in(db, live)
        offer = self._hands.offer(working)
        workers.offer(db, offer)
        if db.shared and self._leader and time.monotonic() < self._leader.rests_until:
            db.give_up_lead()
            self._show_lead()
        elif db.take_lead():
            self._leader = self._leader or Leader(
                self._repo, db, self.now, self._terms.log, self._hands.obey
            )
            again = self._leader.lead(live, workers.enlisted(db) if db.shared else [offer])
            self._show_lead()
        self._hands.obey()
        return again, working or self._hands.busy

    def _announce(self, live: list[Submission]) -> None:
        numbers = {submission.number for submission in live}
        gone = list(self._live - numbers)
        for ended in sorted(submissions.among(self._db, gone).values(), key=lambda s: s.rank):
            self._terms.on_outcome(ended)
            if ended.remote and ended.landed_on:
                self._behind.add(ended.target)
        self._live = numbers

    def _catch_up(self) -> None:
        while self._behind:
            try:
                bring_local_branch(self._repo, self._behind.pop(), fetch=self._db.shared)
            except SluiceError as error:
                self._terms.log(f"the local branch stays behind: {error.message}")

    def _repair(self) -> None:
        try:
            landing.repair(self._repo)
        except SluiceError as error:  # the next landing meets it again, and shows it in `status`
            self._terms.log(error.message)

    def _sweep(self) -> None:
        from sluice.rounds.sweep import sweep

        self._catch_up()
        self._swept, self._leader = time.monotonic(), None  # it believes that its pins are in place
        try:
            sweep(self._repo, self._db)
        except (SluiceError, OSError) as error:
            self._terms.log(f"could not clear up: {error}")


def _work_in(db: Database, live: list[Submission]) -> bool:
    stored = targets.every(db) if live else {}
    return any(has_work(stored[s.target], s.number if s.is_check else None) for s in live)
