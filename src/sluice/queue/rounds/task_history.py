"""What history says of a target's tasks: how long they take, how they break and flake."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sluice.config.policy import Policy
from sluice.decide.model import SETUP, FlakeRecord, Sharing, TaskProfile
from sluice.decide.verdicts.sharing import collides
from sluice.git.targets import Tip
from sluice.model import forecast
from sluice.model.graphs import start_order
from sluice.model.runs import Worker
from sluice.store import submissions, task_stats
from sluice.store.database import Database
from sluice.system import host

_OUTCOMES = 100
_WORTH_REORDERING = 0.95
# Until history says otherwise, reckon that of ten earlier submissions one was broken.
_ASSUMED, _ASSUMED_BROKEN = 10, 1


class TaskHistory:
    def __init__(self, db: Database, tip: Tip, workers: Sequence[Worker]) -> None:
        policy = tip.policy if isinstance(tip.policy, Policy) else None
        self._db, self._tip, self._declared = db, tip, policy.tasks if policy else {}
        self.is_declared = bool(self._declared)
        self.jobs = (policy and policy.jobs) or host.cores()
        self.cores_per_run = task_stats.cores_per_run(db, tip.target)
        self.host_names = {worker.id: worker.host for worker in workers}
        self.hosts = frozenset(worker.id for worker in workers if worker.slots)
        self._recent = task_stats.lengths(db, tip.target)
        self._usual = {task: forecast.usual(recent) for task, recent in self._recent.items()}
        self._waits = {name: task.needs + task.after for name, task in self._declared.items()}
        self._forecasts: dict[tuple[tuple[str, ...], bool], float | None] = {}
        outcomes = submissions.outcomes(db, tip.target, _OUTCOMES)
        failures = [s.failure for s in outcomes if s.failure and not s.failure.parent]
        self._blames = Counter(f.task for f in failures if f.cause == "submission")
        judged = self._blames.total() + sum(s.landed_on is not None for s in outcomes)
        self.rate_samples = judged and judged + _ASSUMED
        self._records: dict[str, FlakeRecord] = {}
        self._sharing: dict[str, dict[str, Sharing]] = {}
        # Rows from before there were ids have a host's name. One with an id overrides them.
        rows = sorted(
            task_stats.sharing(db, tip.policy_id), key=lambda row: row[0] in self.host_names
        )
        for key, task, safe, collisions, since in rows:
            on_host = (w.id for w in workers if key in (w.id, w.host))
            found = Sharing(bool(safe), collisions, since)
            self._sharing.setdefault(task, {}).update(dict.fromkeys(on_host, found))
        now = db.now()
        colliding = (
            t for t, each in self._sharing.items() if collides(TaskProfile(sharing=each), now)
        )
        self.serial = tuple(sorted(colliding))

    def checks(self, planned: Iterable[str]) -> list[str]:
        """`planned` are the names that a task runner has come up with, if the policy has none."""
        return [name for name in self._declared or dict.fromkeys(planned) if name != SETUP]

    def tasks(
        self, checks: Sequence[str], others: Collection[str], failed: Collection[str]
    ) -> dict[str, TaskProfile]:
        """Only tasks that have `failed` get their record of flakes, which takes a query each."""
        for name in set(failed) - self._records.keys():
            self._records[name] = FlakeRecord(
                *task_stats.flake_record(self._db, self._tip.target, name)
            )

        def task(name: str) -> TaskProfile:
            declared = self._declared.get(name)
            assumed = _ASSUMED_BROKEN / len(checks) if checks and name != SETUP else 0
            return TaskProfile(
                length=self._usual.get(name),
                failure_rate=(self._blames[name] + assumed) / self.rate_samples
                if self.rate_samples
                else None,
                needs=declared.needs if declared else (),
                after=declared.after if declared else (),
                flaky=name in self._tip.settings.flaky,
                recent=self._recent.get(name, ()),
                record=self._records.get(name, FlakeRecord()),
                sharing=self._sharing.get(name, {}),
            )

        return {name: task(name) for name in dict.fromkeys((SETUP, *checks, *others))}

    def order(self, tasks: Collection[str], preferred: Sequence[str] = ()) -> tuple[str, ...]:
        """The order in which to start the policy's `tasks`.

        The scheduler prefers the one that meets a failure soonest. Most runs pass, though, so that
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
            return self._usual.get(task_stats.WHOLE_RUN)
        if (tasks, ordered) not in self._forecasts:
            order = tasks if ordered else self.order(set(tasks))
            lengths, length = self._lengths_of(order), None
            if lengths is not None:
                length = forecast.makespan(lengths, {}, self._waits, self.jobs)
                length += self._usual.get(SETUP) or 0
            self._forecasts[tasks, ordered] = length
        return self._forecasts[tasks, ordered]

    def _lengths_of(self, tasks: Sequence[str]) -> dict[str, float] | None:
        lengths = {name: secs for name in tasks if (secs := self._usual.get(name)) is not None}
        return lengths if len(lengths) == len(tasks) else None
