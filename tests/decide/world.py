"""The real leader, store and gathering of facts, on simulated time, git and hosts.

The world carries out whatever it is told to; `oracle.py` judges whether it should have been told.
"""

import random
import sqlite3

from sluice.model.records import Submission
from sluice.model.runs import Worker
from sluice.queue.rounds.leader import Leader
from sluice.store import run_results, runs, schema, submissions, targets, task_stats
from sluice.store.local import Local
from sluice.store.transitions import ToWithdrawn, transition
from tests.decide.hosts import Hosts
from tests.decide.truth import EXTRA, SETUP, Change, Check, SimulatedLander, Truth

__all__ = ["EXTRA", "SETUP", "Change", "Check", "World"]


class _Store(Local):
    def __init__(self, world):
        super().__init__(sqlite3.connect(":memory:", isolation_level=None))
        self.now = lambda: world.now


class _Leader(Leader):
    def __init__(self, world):
        super().__init__(None, world.db, world.db.now, world.fault, world.obey)
        self._world = world

    def _lander(self, target):
        return SimulatedLander(self._world, None, self._db, target, self.background, self._now)

    def _merger(self):
        return self._world.truth

    def _record(self, target, decision):
        self._world.log.append(f"{self._now():.2f} {decision}")


class World:
    def __init__(
        self,
        checks,
        *,
        slots=4,
        hosts=1,
        batch=64,
        jobs=1,
        timeout=3600,
        startup=0.0,
        history=True,
        opaque=False,
        paths=False,
        timer=float("inf"),
        seed=0,
    ):
        """An `opaque` runner tells its plan once a gate has started, and its results at the end.

        `slots` are shared among the `hosts`. A round is played after each event, and by `timer`.
        """
        self.now, self.timer, self.log = 1000.0, timer, []
        checks = {SETUP: Check(startup), **checks}
        settings = f'parallel = {slots}\nbatch = {batch}\ntimeout = "{timeout}s"'
        self.truth = Truth(checks, settings, jobs, opaque, paths, lambda: self.now)
        self.slots = {f"host{n}": max(slots // hosts, 1) for n in range(hosts)}
        self.sick, self.outage = set(), None
        self.db = _Store(self)
        schema.upgrade(self.db)
        targets.add(self.db, "main")
        if history:
            self._give_history(checks)
        self.hosts = Hosts(self, random.Random(seed))
        self.restart_driver()

    def _give_history(self, checks):
        for name, check in checks.items():
            task_stats.add_length(self.db, "main", name, check.length)

    def restart_driver(self):
        self.leader = _Leader(self)

    # What can be seen

    @property
    def queue(self):
        return submissions.live(self.db)

    def submission(self, number):
        return submissions.get(self.db, number)

    @property
    def ended(self):
        return submissions.TABLE.select(self.db, "WHERE ended IS NOT NULL ORDER BY number")

    @property
    def outcomes(self):
        """`landed`, `withdrawn`, `error`, `parent`, or a failure's cause."""
        return {
            s.number: s.state
            if not s.failure
            else "parent"
            if s.failure.parent
            else s.failure.cause
            for s in self.ended
        }

    @property
    def runs(self):
        return runs.TABLE.select(self.db, "ORDER BY id")

    # What people and machines do

    def submit(self, change=None):
        number = len(self.truth.changes) + 1
        change = self.truth.changes[number] = change or Change()
        new = Submission(number, "main", f"b{number}", f"s{number}", "agent", "here", self.now)
        submissions.TABLE.insert(
            self.db, new._replace(after=change.after, new_policy=change.skips_old_policy)
        )
        return number

    def withdraw(self, number):
        transition(self.db, number, ToWithdrawn())

    def push(self, change):
        """Move the target from outside the queue."""
        truth = self.truth
        truth.changes[number := len(truth.changes) + 1] = change
        truth.head = truth.commit(truth.trees[truth.head] | {number})
        return number

    def advance(self, until):
        while (next := min(self.hosts.next_event(), self.now + self.timer)) <= until:
            self._step(next)
        self._pass_time(until)

    def drain(self, most_steps=5000):
        self.round()
        for _ in range(most_steps):
            if not self.queue:
                return
            next = min(self.hosts.next_event(), self.now + self.timer)
            assert next < float("inf"), "submissions wait, yet nothing runs"
            self._step(next)
        raise AssertionError("the queue never drains")

    def _step(self, until):
        self._pass_time(until)
        self.hosts.report()
        self.round()

    def _pass_time(self, until):
        self.hosts.pass_time(until - self.now)
        self.now = until

    # The driver

    def round(self):
        for _ in range(1000):
            workers = [Worker(host, host, slots, 64, 0.0) for host, slots in self.slots.items()]
            again = self.leader.lead(self.queue, workers)
            if not (self.obey() or again):
                return
        raise AssertionError("the round never ends")

    def obey(self):
        """Returns whether a run has ended, which wakes the driver."""
        cancelled = [run for run in runs.going(self.db) if run.cancelled]
        for run in cancelled:
            if run.started is None:
                runs.end(self.db, run.id, self.now, "cancelled")
            else:
                self.hosts.end(run.id, "cancelled")
        going = runs.going(self.db)
        for run in going:
            beside = [other for other in going if other.worker == run.worker and other.started]
            holding = [other for other in beside if not other.hang]
            has_room = len(holding) < self.slots[run.worker] and not (run.alone and beside)
            if run.started is None and has_room and not any(other.alone for other in holding):
                runs.change(self.db, run.id, started=self.now)
                self.start(run._replace(started=self.now))
                return self.obey() or bool(cancelled)
        return bool(cancelled)

    def start(self, run):
        self.hosts.start(run, run_results.order_of(self.db, run.id))

    def land(self, intent):
        assert intent.base == self.truth.head
        self.truth.head = intent.chain[-1].commit

    def fault(self, message):
        if "Traceback" in message:
            raise AssertionError(message)
