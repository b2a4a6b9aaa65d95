"""The loop that looks after one repository's queues for as long as there is work."""

import sqlite3
import time
from collections.abc import Callable
from typing import NamedTuple

from sluice import host
from sluice.errors import SluiceError
from sluice.git import landing
from sluice.git.repository import Repository
from sluice.rounds.leader import Leader, has_work
from sluice.rounds.mover import bring_local_branch
from sluice.rounds.post import Post
from sluice.rounds.worker import Hands
from sluice.runs.launch import Launcher
from sluice.store import opening, runs, submissions, targets, workers
from sluice.store.database import Database, Unavailable
from sluice.store.records import Submission

_SLOW_TIMER = 1.0  # for what sends no signal: a dead supervisor, cleared edits, a freed slot
_SWEEP_EVERY = 3600.0
_OUTAGE_BORNE = 600.0


class Terms(NamedTuple):
    foreground: bool
    linger: float
    """How long to stay once there is no work."""
    on_outcome: Callable[[Submission], None]
    log: Callable[[str], None]


def drive(repo: Repository, terms: Terms, launcher: Launcher) -> None:
    host.settings()
    while (post := Post(repo)).take(terms.foreground):
        try:
            _ride_out_outages(repo, post, launcher, terms)
            if post.is_gone or (post.relieved and not terms.foreground):
                return
        finally:
            post.leave()
        # Whoever queued something while the post was being left found it manned, and woke nobody.
        with opening.for_reading(repo) as db:
            if not _work_in(db, submissions.live(db)):
                return


def _ride_out_outages(repo: Repository, post: Post, launcher: Launcher, terms: Terms) -> None:
    """A full disk or a database that is down passes; the runs go on meanwhile."""
    last_well, delay, ever_well = time.monotonic(), 0.0, not terms.foreground
    while not post.is_gone:
        driver = None
        try:
            with opening.for_writing(repo) as db:
                ever_well = True
                (driver := Driver(repo, db, post, launcher, terms)).run()
            return
        except (OSError, sqlite3.OperationalError, Unavailable) as error:
            if driver and driver.passes:
                last_well, delay = time.monotonic(), 0.0
            too_long = not terms.foreground and time.monotonic() - last_well > _OUTAGE_BORNE
            if too_long or not ever_well:
                raise
            if not delay:
                terms.log(f"cannot go on for now, and will try again: {error}")
            delay = min(5.0, delay * 2 or 0.2)
            time.sleep(delay)


class Driver:
    def __init__(
        self, repo: Repository, db: Database, post: Post, launcher: Launcher, terms: Terms
    ) -> None:
        self._repo, self._db, self._post, self._terms = repo, db, post, terms
        self._hands = Hands(repo, db, launcher, self.now, terms.log)
        self._leader: Leader | None = None
        self._live: set[int] = set()
        self._behind: set[str] = set()
        self._latest, self._skew = runs.latest_evidence(db), 0.0
        self._swept = time.monotonic()
        self.passes = 0

    def now(self) -> float:
        """The store's time, but never going back: blame depends on what happened after what."""
        self._skew += max(0.0, self._latest + 1e-4 - (now := self._db.now()) - self._skew)
        self._latest = now + self._skew
        return self._latest

    def run(self) -> None:
        try:
            self._repair()
            self._loop()
            workers.resign(self._db)
        finally:
            self._hands.close()

    def _loop(self) -> None:
        post, idle_since = self._post, time.monotonic()
        while not post.is_gone and (self._terms.foreground or not post.relieved):
            again, working = self._pass()
            self.passes += 1
            if working:
                idle_since = time.monotonic()
            left = self._terms.linger - (time.monotonic() - idle_since)
            done = not working and left <= 0
            if done or time.monotonic() - self._swept > _SWEEP_EVERY:
                self._sweep()
            if done:
                return
            if not again:
                self._catch_up()
            timeout = 0 if again else _SLOW_TIMER if working else min(_SLOW_TIMER, left)
            post.wait(timeout, self._db.news_descriptors())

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
        elif db.take_lead():
            self._leader = self._leader or Leader(
                self._repo, db, self.now, self._terms.log, self._hands.obey
            )
            again = self._leader.lead(live, workers.enlisted(db) if db.shared else [offer])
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
        except SluiceError as error:
            self._terms.log(f"could not clear up: {error.message}")


def _work_in(db: Database, live: list[Submission]) -> bool:
    stored = targets.every(db) if live else {}
    return any(has_work(stored[s.target], s.number if s.is_check else None) for s in live)
