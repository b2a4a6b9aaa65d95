"""Plays the rounds of every queue in a repository. One driver at a time does this."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sluice.decide.schedule.capacity import Capacity, Host
from sluice.git import landing, remote
from sluice.git.repository import Repository
from sluice.git.targets import Tip
from sluice.model.backoff import Backoff
from sluice.model.errors import SluiceError
from sluice.model.records import Run, Submission, Target, Worker
from sluice.model.text import listing, one_line
from sluice.queue import decisions, driver_log
from sluice.queue.rounds import loader, outcomes
from sluice.queue.rounds.background import Background, InProgress
from sluice.queue.rounds.builder import Builder
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.lander import Lander, NotTaken
from sluice.queue.rounds.merger import Merger
from sluice.queue.rounds.merges import MergeTroubles
from sluice.queue.rounds.round import Round, RoundMemory
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import runs, submissions, targets
from sluice.store.database import Database, Unavailable
from sluice.system.driver_wakeup import wake_driver

_SLOW_STEP_SECS = 10.0
_LOGGED = {"stall": "stalled", "note": "slow down", "serial": "run one at a time, for collisions"}


class QueueId(NamedTuple):
    target: str
    check: int | None


class _QueueState:
    def __init__(self) -> None:
        self.context: TargetContext | None = None
        self.memory = RoundMemory()
        self.backoff = Backoff(first=0.5, longest=60.0)
        self.failed_with: set[int] = set()
        """The queue when a round last failed. A change to it is worth a try at once."""
        self.served = 0.0
        """When it last had a run going."""

    def is_due(self, queue: list[Submission], now: float) -> bool:
        return self.backoff.is_due(now) or self.failed_with != {s.number for s in queue}


class _Hosts(NamedTuple):
    workers: list[Worker]
    capacity: Capacity
    overloaded: dict[str, int]


class Leader:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        now: Callable[[], float],
        log: Callable[[str], None],
        launch: Callable[[], None],
    ) -> None:
        self._repo, self._db, self._now, self._log, self._launch = repo, db, now, log, launch
        self.background = Background(self._wake)
        self._movers: dict[str, Lander] = {}
        self._lanes: dict[QueueId, _QueueState] = {}
        self._arrived: dict[int, float] = {}
        self._troubles = MergeTroubles()
        self.rests_until = 0.0
        """While it cannot reach the remote, another host may lead instead."""

    def lead(self, live: list[Submission], workers: list[Worker]) -> bool:
        """Returns whether something was settled or learnt, which calls for another pass at once."""
        db, now = self._db, self._now()
        self.background.begin_pass({owner for s in live for owner in (s.number, s.target)})
        queues: dict[QueueId, list[Submission]] = defaultdict(list)
        for s in live:
            queues[QueueId(s.target, s.number if s.is_check else None)].append(s)
        going: dict[QueueId, list[Run]] = defaultdict(list)
        for run in runs.going(db):
            if not run.cancelled:
                going[QueueId(run.target, run.check)].append(run)
        for lane in going.keys() - queues.keys():
            self._cancel(going.pop(lane))
        self._arrived = {s.number: self._arrived.get(s.number, now) for s in live}
        self._lanes = {lane: self._lanes.get(lane) or _QueueState() for lane in queues}
        names = {lane.target for lane in queues}
        self._movers = {name: each for name, each in self._movers.items() if name in names}
        self._troubles.keep_only(self._arrived)

        stored = targets.every(db)
        lanes = [
            each
            for each in queues
            if stored[each.target].needs_rounds(queues[each][0]) or going[each]
        ]
        overloaded = loader.overload_limits(db, now) if lanes else {}
        offers = {w.id: Host(w.slots, w.cores, overloaded.get(w.id)) for w in workers}
        busy = (run.worker for each in going.values() for run in each if not run.hang)
        hosts = _Hosts(workers, Capacity(offers, busy), overloaded)
        # Whoever has the least, and has gone longest without, gets first pick of the free slots.
        lanes.sort(key=lambda lane: (_slots_held(going[lane]), self._lanes[lane].served))
        again = False
        for index, lane in enumerate(lanes):
            state = self._lanes[lane]
            if going[lane]:
                state.served = now
            if state.is_due(queues[lane], self._now()):
                target, left = stored[lane.target], len(lanes) - index
                try:
                    again |= self._play(lane, target, queues[lane], going[lane], hosts, left)
                    state.backoff.reset()
                except NotTaken as fault:
                    record, again = partial(self._record, lane.target), True
                    for s in submissions.among(db, [fault.number]).values():
                        outcomes.send_back(db, record, s, fault.error)
                except InProgress as step:
                    if step.secs > _SLOW_STEP_SECS and lane.check is None:
                        self._show(target, stall=f"{step.what} is taking a long time")
                except (Unavailable, sqlite3.OperationalError):
                    raise
                except Exception as error:
                    self._hold(lane, queues[lane], error)
        return again

    def _play(
        self,
        lane: QueueId,
        target: Target,
        queue: list[Submission],
        going: list[Run],
        hosts: _Hosts,
        lanes_left: int,
    ) -> bool:
        if (mover := self._movers.get(target.name)) is None:
            mover = self._movers[target.name] = self._mover(target.name)
        intent = target.landing if lane.check is None else None
        if intent and (mover.settle(intent) or target.paused):
            return True
        tip = mover.tip(fetched_after=max(self._arrived[s.number] for s in queue))
        state = self._lanes[lane]
        if (context := state.context) is None:
            context = state.context = TargetContext(
                db=self._db,
                mover=mover,
                builder=Builder(self._db, self._merger(), tip),
                troubles=self._troubles,
                conflicts={},
                now=self._now,
                launch=self._launch,
                record=partial(self._record, target.name),
            )
        if tip.commit != (earlier := context.builder.tip).commit:
            if lane.check is not None and self._only_landed_since(earlier, tip, queue[0]):
                tip = earlier  # or a check on a busy queue would start again for ever
            else:
                context.conflicts.clear()
                context.builder.move_to(tip)

        history = TaskHistory(self._db, tip, hosts.workers)
        allowed = hosts.capacity.allowance(_slots_held(going), lanes_left, history.cores_per_run)
        slots = min(allowed, tip.settings.parallel if lane.check is None else 1)
        self._show(target, serial=history.serial)
        turn = Round(context, queue, going, hosts.capacity, history, slots, state.memory)
        played = turn.play() if target.needs_rounds(queue[0]) else turn.watch()
        self.background.end_round({s.number for s in queue})
        if played.again:
            return True
        if lane.check is None:
            self._show(
                target,
                hold=None,
                stall=played.stall,
                note=played.note or _overload_note(hosts),
                tip=tip.commit,
                remote=tip.remote,
                slots=slots,
                batch=tip.settings.batch,
            )
        elif state.backoff.failures:
            self._show(target, hold=None)
        return False

    def _only_landed_since(self, earlier: Tip, tip: Tip, check: Submission) -> bool:
        landed = submissions.landed_since(self._db, tip.target, check.submitted)
        return any(step.onto == earlier.commit for step in loader.landings(landed, tip.commit))

    def _mover(self, target: str) -> Lander:
        return Lander(self._repo, self._db, target, self.background, self._now)

    def _merger(self) -> Merger:
        return Merger(self._repo, self._db, self.background)

    def _record(self, target: str, decision: str) -> None:
        driver_log.write(self._repo, f"{target}: {one_line(decision)}")

    def _wake(self) -> None:
        wake_driver(self._repo.common_dir, start=False)

    def _show(self, target: Target, **fields: object) -> None:
        if any(getattr(target, field) != value for field, value in fields.items()):
            with self._db.writing():
                targets.change(self._db, target.name, **fields)
            for field, label in _LOGGED.items():
                if (value := fields.get(field)) and value != getattr(target, field):
                    said = listing(list(value)) if isinstance(value, tuple) else value
                    self._record(target.name, f"{label}: {said}")

    def _cancel(self, idle: list[Run]) -> None:
        with self._db.writing():
            for run in idle:
                runs.change(self._db, run.id, cancelled=True)
        for run in idle:
            done = {each.result.task for each in runs.results_of(self._db, [run.id])}
            if run.tasks and done.issuperset(run.tasks):
                continue  # it has finished, and is only clearing up
            self._record(run.target, decisions.cancellation(run, "nobody is waiting for it"))

    def _hold(self, lane: QueueId, queue: list[Submission], error: Exception) -> None:
        """Hold the lane, say why, and try again later: most causes are cleared from outside."""
        state = self._lanes[lane]
        state.context = None  # what it remembers may be the cause
        if mover := self._movers.get(lane.target):
            mover.forget()
        backoff, state.failed_with = state.backoff, {s.number for s in queue}
        backoff.note_failure(self._now())
        if isinstance(error, landing.Held):  # a user's edit may go at any moment
            backoff.retry_at = self._now() + 1
        if isinstance(error, remote.Unreachable | remote.Refused) and backoff.failures > 1:
            self.rests_until = time.monotonic() + backoff.delay
        is_bug = not isinstance(error, SluiceError | OSError)
        reason = str(error)
        if is_bug:
            reason = f"paused by a bug in sluice: {error!r}; driver.log has the traceback to report"
        elif isinstance(error, SluiceError) and error.kind in ("unknown-branch", "no-remote"):
            for submission in queue:
                outcomes.refuse(self._db, partial(self._record, lane.target), submission, reason)
        if targets.get(self._db, lane.target).hold != reason:
            self._log(f"{lane.target} is held: {reason}")
            if is_bug:
                import traceback

                self._log("".join(traceback.format_exception(error)))
            with self._db.writing():
                targets.change(self._db, lane.target, hold=reason)


def _slots_held(going: list[Run]) -> int:
    return sum(not run.hang for run in going)


def _overload_note(hosts: _Hosts) -> str | None:
    limits = ((w, hosts.overloaded.get(w.id, w.slots)) for w in hosts.workers)
    fewer = [f"{limit} on {worker.host}" for worker, limit in limits if limit < worker.slots]
    return (
        f"fewer runs at once, because some timed out together: {listing(fewer)}" if fewer else None
    )
