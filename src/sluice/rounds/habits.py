"""What history says of a target's tasks: how long they take, and how often they break."""

from collections import Counter
from collections.abc import Collection, Iterable

from sluice import forecast, host
from sluice.planner.model import Task
from sluice.policy import NEW_POLICY, SETUP, Policy
from sluice.store import history, submissions
from sluice.store.database import Database
from sluice.targets import Tip

_OUTCOMES = 100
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
        self._lengths: dict[frozenset[str], float | None] = {}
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
                sharing="collides"
                if name in self.serial
                else "safe"
                if name in self._safe
                else "unknown",
            )
            for name in names
        }
        return known | on_trial

    def length(self, tasks: Iterable[str] | None) -> float | None:
        """How long a run of `tasks` usually takes from its start; with None, a whole run."""
        if tasks is None or not (self._policy and self._policy.tasks):
            return self._usual.get(history.WHOLE_RUN)
        if (names := frozenset(tasks)) not in self._lengths:
            self._lengths[names] = self._forecast(self._policy, names)
        return self._lengths[names]

    def _forecast(self, policy: Policy, names: frozenset[str]) -> float | None:
        waiting = {n: secs for n in policy.tasks if n in names and (secs := self._usual.get(n))}
        if len(waiting) < len(names):
            return None
        before = {name: policy.tasks[name].needs + policy.tasks[name].after for name in waiting}
        return (self._usual.get(SETUP) or 0) + forecast.makespan(waiting, {}, before, self.jobs)
