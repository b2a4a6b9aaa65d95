"""Plays the rounds of every queue in a repository. One driver at a time does this."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from sluice.errors import SluiceError
from sluice.git import landing, remote
from sluice.git.repository import Repository
from sluice.rounds import verdicts
from sluice.rounds.builder import Builder
from sluice.rounds.capacity import Capacity
from sluice.rounds.habits import Habits
from sluice.rounds.lane import Round
from sluice.rounds.lineup import Surveyor
from sluice.rounds.mover import Mover
from sluice.rounds.setting import Setting
from sluice.store import runs, targets
from sluice.store.database import Database, Unavailable
from sluice.store.records import Result, Run, Submission, Target, Worker

_MOST_FAULTS = 3


class Lane(NamedTuple):
    target: str
    check: int | None


class Setback(NamedTuple):
    tries: int
    retry_at: float
    queue: frozenset[int]


class Leader:
    def __init__(
        self,
        repo: Repository,
        db: Database,
        now: Callable[[], float],
        log: Callable[[str], None],
        launch: Callable[[], None],
    ) -> None:
        self._repo, self._db, self._now, self._log = repo, db, now, log
        self._launch = launch
        self._settings: dict[str, Setting] = {}
        self._results: dict[Lane, dict[int, list[Result]]] = {}
        self._setbacks: dict[Lane, Setback] = {}
        self._served: dict[Lane, float] = {}
        self._seen: set[int] = set()
        self._faults: Counter[int] = Counter()
        self.rests_until = 0.0
        """While it cannot reach the remote, another host may lead instead."""

    def lead(self, live: list[Submission], workers: list[Worker]) -> bool:
        """Returns whether something was settled, which calls for another pass at once."""
        queues: dict[Lane, list[Submission]] = defaultdict(list)
        for s in live:
            queues[Lane(s.target, s.number if s.is_check else None)].append(s)
        going: dict[Lane, list[Run]] = defaultdict(list)
        for run in (all_going := runs.going(self._db)):
            if not run.cancelled:
                going[Lane(run.target, run.check)].append(run)
        if idle := [run for lane in going.keys() - queues.keys() for run in going[lane]]:
            with self._db.writing():
                for run in idle:
                    runs.change(self._db, run.id, cancelled=True)
        self._forget_all_but(queues)

        stored, capacity = targets.every(self._db), Capacity(workers, all_going)
        lanes = [lane for lane in queues if has_work(stored[lane.target], lane.check)]
        # Whoever has the least, and has gone longest without, gets first pick of the free slots.
        lanes.sort(key=lambda lane: (len(going[lane]), self._served.get(lane, 0)))
        again = False
        for index, lane in enumerate(lanes):
            if going[lane]:
                self._served[lane] = time.monotonic()
            if self._is_due(lane, queues[lane]):
                target, left = stored[lane.target], len(lanes) - index
                try:
                    again |= self._play(lane, target, queues[lane], going[lane], capacity, left)
                    self._setbacks.pop(lane, None)
                except (Unavailable, sqlite3.OperationalError):
                    raise
                except Exception as error:
                    self._set_back(lane, queues[lane], error)
        self._seen = {s.number for s in live}
        return again

    def _play(
        self,
        lane: Lane,
        target: Target,
        queue: list[Submission],
        going: list[Run],
        capacity: Capacity,
        lanes_left: int,
    ) -> bool:
        known = self._settings.get(target.name)
        mover = known.mover if known else Mover(self._repo, self._db, target.name)
        intent = target.landing if lane.check is None else None
        if intent and (mover.settle(intent) or target.paused):
            return True
        tip = mover.tip(fetch=any(s.number not in self._seen for s in queue))
        if known is None:
            builder = Builder(self._repo, self._db, tip)
            surveyor = Surveyor(self._repo, self._db, builder, self._faults)
            known = Setting(self._repo, self._db, mover, builder, surveyor, self._now, self._launch)
            self._settings[target.name] = known
        known.builder.move_to(tip)

        habits = Habits(self._db, tip, {w.host for w in capacity.workers.values() if w.slots})
        allowed = capacity.allowance(len(going), lanes_left, habits.cores_per_run)
        slots = min(allowed, tip.settings.parallel if lane.check is None else 1)
        cache = self._results.setdefault(lane, {})
        if Round(known, queue, going, capacity, habits, slots, cache).play():
            return True
        shown: dict[str, object] = {"hold": None} if lane in self._setbacks else {}
        if lane.check is None:
            shown = {"tip": tip.commit, "remote": tip.remote, "hold": None, "slots": slots}
            shown |= {"batch": tip.settings.batch, "serial": habits.serial}
        if any(getattr(target, field) != value for field, value in shown.items()):
            with self._db.writing():
                targets.change(self._db, target.name, **shown)
        return False

    def _is_due(self, lane: Lane, queue: list[Submission]) -> bool:
        setback = self._setbacks.get(lane)
        if setback is None or setback.queue != {s.number for s in queue}:
            return True
        return time.monotonic() >= setback.retry_at

    def _set_back(self, lane: Lane, queue: list[Submission], error: Exception) -> None:
        """Hold the lane, say why, and try again later: most causes are cleared from outside."""
        self._settings.pop(lane.target, None)  # what it remembers may be the cause
        count = self._setbacks[lane].tries + 1 if lane in self._setbacks else 1
        delay = 1 if isinstance(error, landing.Held) else min(60, 2 ** (count - 2))
        numbers = frozenset(s.number for s in queue)
        self._setbacks[lane] = Setback(count, time.monotonic() + delay, numbers)
        if isinstance(error, remote.Unreachable | remote.Refused) and count > 1:
            self.rests_until = time.monotonic() + delay
        if isinstance(error, SluiceError | OSError):
            reason = str(error)
            if isinstance(error, SluiceError) and error.kind in ("unknown-branch", "no-remote"):
                for submission in queue:
                    verdicts.refuse(self._db, submission, error)
        else:
            import traceback

            reason = f"a bug in sluice: {error!r}; the driver's log has the traceback"
            self._log(traceback.format_exc())
            if count >= _MOST_FAULTS:
                verdicts.give_up(self._db, queue[0], reason)
        if targets.get(self._db, lane.target).hold != reason:
            self._log(f"{lane.target} is held: {reason}")
            with self._db.writing():
                targets.change(self._db, lane.target, hold=reason)

    def _forget_all_but(self, lanes: dict[Lane, list[Submission]]) -> None:
        names = {lane.target for lane in lanes}
        self._settings = {name: s for name, s in self._settings.items() if name in names}
        for memory in (self._results, self._setbacks, self._served):
            for lane in memory.keys() - lanes.keys():
                del memory[lane]


def has_work(target: Target, check: int | None) -> bool:
    return not target.paused or check is not None or target.landing is not None
