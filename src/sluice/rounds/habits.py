"""What history says of a target's tasks: how long they take, and how often they break."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sluice import forecast, host
from sluice.graphs import start_order
from sluice.planner.model import Task
from sluice.policy import NEW_POLICY, SETUP, Policy
from sluice.store import history, submissions
from sluice.store.database import Database
from sluice.targets import Tip

_OUTCOMES = 100
_WORTH_REORDERING = 0.95
# Until history says otherwise, reckon that of ten earlier submissions one was broken.
_ASSUMED, _ASSUMED_BROKEN = 10, 1


class Habits:
    def __init__(self, db: Database, tip: Tip, hosts: Collection[str]) -> None:
        self._policy = tip.policy if isinstance(tip.policy, Policy) else None
        self._flaky = tip.settings.flaky
        self.jobs = (self._policy and self._policy.jobs) or host.cores()
        self.cores_per_run = history.cores_per_run(db, tip.target)
        lengths = history.lengths(db, tip.target)
        self._usual = {task: forecast.usual(recent) for task, recent in lengths.items()}
        declared = self._policy.tasks if self._policy else {}
        self._waits = {name: task.needs + task.after for name, task in declared.items()}
        self._forecasts: dict[tuple[tuple[str, ...], bool], float | None] = {}
        self._outcomes = submissions.outcomes(db, tip.target, _OUTCOMES)
        sharing = history.sharing(db, tip.policy_id, db.now())
        self.serial = tuple(sorted({t for (_, t), state in sharing.items() if state == "collides"}))
        safe = Counter(t for (h, t), state in sharing.items() if state == "safe" and h in hosts)
        self._safe = {task for task, count in safe.items() if count == len(hosts)}

    def tasks(self, planned: Iterable[str]) -> dict[str, Task]:
        """`planned` are the names that a task runner has come up with, if the policy has none."""
        declared = self._policy.tasks if self._policy else {}
        planned = dict.fromkeys(planned)
        names = [name for name in declared or planned if name not in (SETUP, NEW_POLICY)]
        failures = [s.failure for s in self._outcomes if s.failure and not s.failure.parent]
        blames = Counter(failure.task for failure in failures if failure.cause == "submission")
        judged = blames.total() + sum(s.landed_on is not None for s in self._outcomes)

        def failure_rate(name: str) -> float | None:
            broken = blames[name] + _ASSUMED_BROKEN / len(names)
            return broken / (judged + _ASSUMED) if judged else None

        # Nothing is known of a new policy's tasks, and any of them may be flaky.
        on_trial = {NEW_POLICY: Task(flaky=True)} if NEW_POLICY in planned else {}
        known = {
            name: Task(
                length=self._usual.get(name),
                failure_rate=failure_rate(name),
                needs=declared[name].needs if declared else (),
                flaky=name in self._flaky,
                sharing=self._sharing(name),
            )
            for name in names
        }
        return known | on_trial

    def order(self, tasks: Collection[str], preferred: Sequence[str] = ()) -> tuple[str, ...]:
        """The order in which to start the policy's `tasks`.

        The planner prefers the one that meets a failure soonest. Most runs pass, though, so that
        gives way where it would leave a long task to run by itself at the end.
        """
        waits = {name: waits for name, waits in self._waits.items() if name in tasks}
        order = start_order(waits, preferred)
        if self.jobs > 1 and (lengths := self._lengths_of(order)):
            quick = forecast.critical_first(lengths, waits)
            quickest = forecast.makespan({n: lengths[n] for n in quick}, {}, waits, self.jobs)
            if quickest < _WORTH_REORDERING * forecast.makespan(lengths, {}, waits, self.jobs):
                return tuple(start_order(waits, quick))
        return tuple(order)

    def length(self, tasks: tuple[str, ...] | None, ordered: bool = False) -> float | None:
        """How long a run of `tasks` usually takes from its start; with None, a whole run."""
        if tasks is None or not self._waits:
            return self._usual.get(history.WHOLE_RUN)
        if (tasks, ordered) not in self._forecasts:
            order = tasks if ordered or NEW_POLICY in tasks else self.order(set(tasks))
            lengths, length = self._lengths_of(order), None
            if lengths is not None:
                length = forecast.makespan(lengths, {}, self._waits, self.jobs)
                length += self._usual.get(SETUP) or 0
            self._forecasts[tasks, ordered] = length
        return self._forecasts[tasks, ordered]

    def _lengths_of(self, tasks: Sequence[str]) -> dict[str, float] | None:
        lengths = {name: secs for name in tasks if (secs := self._usual.get(name)) is not None}
        return lengths if len(lengths) == len(tasks) else None

    def _sharing(self, task: str) -> Literal["unknown", "safe", "collides"]:
        return "collides" if task in self.serial else "safe" if task in self._safe else "unknown"
