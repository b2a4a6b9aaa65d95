"""Plays the rounds of every queue in a repository. One driver at a time does this."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sluice.decide.schedule.capacity import Capacity, Host
from sluice.git import landing, remote
from sluice.git.repository import Repository
from sluice.model.backoff import Backoff
from sluice.model.errors import SluiceError
from sluice.model.records import Submission, Target
from sluice.model.runs import Run, Worker
from sluice.model.text import listing, one_line
from sluice.queue import driver_log
from sluice.queue.rounds import loader
from sluice.queue.rounds.background import Background, InProgress
from sluice.queue.rounds.builder import Builder
from sluice.queue.rounds.context import TargetContext
from sluice.queue.rounds.lander import Lander, NotTaken
from sluice.queue.rounds.merger import Merger
from sluice.queue.rounds.merges import MergeTroubles
from sluice.queue.rounds.outcomes import Outcomes
from sluice.queue.rounds.round import Round, RoundMemory
from sluice.queue.rounds.task_history import TaskHistory
from sluice.store import run_results, runs, submissions, targets
from sluice.store.database import OUTAGES, Database
from sluice.system.driver_wakeup import wake_driver

_SLOW_STEP_SECS = 10.0
_LOGGED = {"stall": "stalled", "note": "slow down", "serial": "run one at a time, for collisions"}


class QueueId(NamedTuple):
    target: str
    check: int | None
    """Each `sluice check` is a queue by itself."""


class _ServedQueue:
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
        self._landers: dict[str, Lander] = {}
        self._states: dict[QueueId, _ServedQueue] = {}
        self._arrived: dict[int, float] = {}
        self._troubles = MergeTroubles()
        self.rests_until = float("-inf")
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
        for key in going.keys() - queues.keys():
            self._cancel(going.pop(key))
        self._arrived = {s.number: self._arrived.get(s.number, now) for s in live}
        self._states = {key: self._states.get(key) or _ServedQueue() for key in queues}
        names = {key.target for key in queues}
        self._landers = {name: each for name, each in self._landers.items() if name in names}
        self._troubles.keep_only(self._arrived)

        stored = targets.every(db)
        active = [
            each
            for each in queues
            if stored[each.target].needs_rounds(queues[each][0]) or going[each]
        ]
        overloaded = loader.overload_limits(db, now) if active else {}
        offers = {w.id: Host(w.slots, w.cores, overloaded.get(w.id)) for w in workers}
        busy = (run.worker for each in going.values() for run in each if not run.hang)
        hosts = _Hosts(workers, Capacity(offers, busy), overloaded)
        # Free slots go first to the queue that holds the fewest, then to the longest waiting.
        active.sort(key=lambda key: (_slots_held(going[key]), self._states[key].served))
        again = False
        for index, key in enumerate(active):
            state = self._states[key]
            if going[key]:
                state.served = now
            if state.is_due(queues[key], self._now()):
                target, left = stored[key.target], len(active) - index
                try:
                    again |= self._play(key, target, queues[key], going[key], hosts, left)
                    state.backoff.reset()
                except NotTaken as fault:
                    again = True
                    for s in submissions.among(db, [fault.number]).values():
                        self._outcomes(key.target).send_back(s, fault.error)
                except InProgress as step:
                    if step.secs > _SLOW_STEP_SECS and key.check is None:
                        self._update_target(target, stall=f"{step.what} is taking a long time")
                except OUTAGES:
                    raise
                except Exception as error:
                    self._hold(key, queues[key], error)
        return again

    def _play(
        self,
        key: QueueId,
        target: Target,
        queue: list[Submission],
        going: list[Run],
        hosts: _Hosts,
        queues_left: int,
    ) -> bool:
        if (lander := self._landers.get(target.name)) is None:
            lander = self._landers[target.name] = self._lander(target.name)
        intent = target.landing if key.check is None else None
        if intent and (lander.settle(intent) or target.paused):
            return True
        tip = lander.tip(fetched_after=max(self._arrived[s.number] for s in queue))
        state = self._states[key]
        if (context := state.context) is None:
            context = state.context = TargetContext(
                db=self._db,
                lander=lander,
                builder=Builder(self._db, self._merger(), tip),
                troubles=self._troubles,
                outcomes=self._outcomes(target.name),
                now=self._now,
                launch=self._launch,
            )
        if tip.commit != (earlier := context.builder.tip).commit:
            landed = loader.landings_since(self._db, queue[0], tip.commit) if key.check else []
            if any(step.onto == earlier.commit for step in landed):
                tip = earlier  # or a check on a busy queue would start again for ever
            else:
                context.builder.move_to(tip)

        history = TaskHistory(self._db, tip, hosts.workers)
        allowed = hosts.capacity.allowance(_slots_held(going), queues_left, history.cores_per_run)
        slots = min(allowed, tip.settings.parallel if key.check is None else 1)
        self._update_target(target, serial=history.serial)
        this_round = Round(context, queue, going, hosts.capacity, history, slots, state.memory)
        result = this_round.play() if target.needs_rounds(queue[0]) else this_round.check_hangs()
        self.background.end_round({s.number for s in queue})
        if result.again:
            return True
        if key.check is None:
            self._update_target(
                target,
                hold=None,
                stall=result.stall,
                note=result.note or _overload_note(hosts),
                tip=tip.commit,
                remote=tip.remote,
                slots=slots,
                batch=tip.settings.batch,
            )
        elif state.backoff.failures:
            self._update_target(target, hold=None)
        return False

    def _lander(self, target: str) -> Lander:
        return Lander(self._repo, self._db, target, self.background, self._now)

    def _merger(self) -> Merger:
        return Merger(self._repo, self._db, self.background)

    def _outcomes(self, target: str) -> Outcomes:
        return Outcomes(self._db, partial(self._record, target))

    def _record(self, target: str, decision: str) -> None:
        driver_log.write(self._repo, f"{target}: {one_line(decision)}")

    def _wake(self) -> None:
        wake_driver(self._repo.common_dir, start=False)

    def _update_target(self, target: Target, **fields: object) -> None:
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
            done = {each.result.task for each in run_results.results_of(self._db, [run.id])}
            if run.tasks and done.issuperset(run.tasks):
                continue  # it has finished, and is only clearing up
            self._record(run.target, driver_log.cancellation(run, "nobody is waiting for it"))

    def _hold(self, key: QueueId, queue: list[Submission], error: Exception) -> None:
        """Hold the queue, say why, and try again later: most causes are cleared from outside."""
        state = self._states[key]
        state.context = None  # what it remembers may be the cause
        if lander := self._landers.get(key.target):
            lander.forget()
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
                self._outcomes(key.target).refuse(submission, reason)
        if targets.get(self._db, key.target).hold != reason:
            self._log(f"{key.target} is held: {reason}")
            if is_bug:
                import traceback

                self._log("".join(traceback.format_exception(error)))
            with self._db.writing():
                targets.change(self._db, key.target, hold=reason)


def _slots_held(going: list[Run]) -> int:
    return sum(not run.hang for run in going)


def _overload_note(hosts: _Hosts) -> str | None:
    limits = ((w, hosts.overloaded.get(w.id, w.slots)) for w in hosts.workers)
    fewer = [f"{limit} on {worker.host}" for worker, limit in limits if limit < worker.slots]
    return (
        f"fewer runs at once, because some timed out together: {listing(fewer)}" if fewer else None
    )
