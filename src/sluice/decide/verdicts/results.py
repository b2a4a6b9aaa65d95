"""How much a single result proves, and which results can be compared."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sluice.decide.model import (
    SETUP,
    Combination,
    Entry,
    Facts,
    FlakeRecord,
    Observation,
    Sharing,
    TaskProfile,
)
from sluice.decide.verdicts import chance
from sluice.decide.verdicts.sharing import collides
from sluice.model.graphs import closure
from sluice.model.results import TaskResult

KILLED = 137
"""What a shell exits with when its child gets SIGKILL, as from the out-of-memory killer."""
_UNKNOWN_TASK = TaskProfile()
_NUMBER = re.compile(r"\b(0x)?[0-9a-f]{6,}\b|(?<!\w)\d+(\.\d+)?")
"""Digits within a name, as in test_2, tell two failures apart."""


class Results:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.killed = list(_first_kills(facts.results))
        """Failures that count as lost runs."""
        kept = [r for r in facts.results if r.passed or not (r.report.flaked or r in self.killed)]
        self.all = sorted((*kept, *_hangs(facts)), key=lambda result: result.ended)
        self._by_task: dict[str, list[Observation]] = {}
        for result in self.all:
            self._by_task.setdefault(result.task, []).append(result)
        self._contradictions: dict[str, list[Observation]] = {}
        tips = [*(landed.onto for landed in facts.landings), facts.tip]
        self.tips = {tip: age for age, tip in enumerate(tips)}
        """The tip and those that led to it, numbered from the oldest."""

    def task(self, name: str) -> TaskProfile:
        return self.facts.tasks.get(name, _UNKNOWN_TASK)

    def sharing(self, task: str, host: str) -> Sharing:
        return self.task(task).sharing.get(host, Sharing())

    def with_needs(self, names: Iterable[str]) -> list[str]:
        return closure(names, lambda name: self.task(name).needs)

    def of_task(self, name: str) -> list[Observation]:
        return self._by_task.get(name, [])

    def real_passes(self, name: str) -> list[Observation]:
        """Passes that were executed: a replay says nothing about the host, or about luck.

        Repeats and controls forbid replays, so there one means that the task had nothing to do.
        """
        return [
            result
            for result in self.of_task(name)
            if result.passed
            and (not result.replayed or result.run.purpose in ("repeat", "control"))
        ]

    def contents(self, combination: Combination) -> frozenset[int] | None:
        """The recent submissions in its tree; None if the target has been moved off its base."""
        if (age := self.tips.get(combination.base)) is None:
            return None
        landed = (step.number for step in self.facts.landings[:age])
        return frozenset((*landed, *combination.members))

    def work(self, result: Observation) -> tuple[str, ...]:
        """The tasks of its run that could have affected it."""
        tasks, facts = result.run.tasks or (), self.facts
        if result.task not in tasks:
            return (result.task,)
        if result.task == SETUP:
            return (SETUP,)
        in_turn = facts.tasks_declared and facts.jobs == 1 and result.limit != "run"
        return tasks[: tasks.index(result.task) + 1] if in_turn else tasks

    def to_redo(self, failure: Observation) -> tuple[str, ...]:
        """The tasks for a run that is to do the same work."""
        work = self.work(failure)
        if self.facts.tasks_declared or failure.limit == "run":
            return work
        # A task runner's plan may hold hundreds of tasks that it replayed or never reached.
        executed = {r.task for r in self.all if r.run.id == failure.run.id and not r.replayed}
        return tuple(task for task in work if task in executed)

    def has_control(self, entry: Entry, task: str) -> bool:
        """Whether the tip can run the task for comparison. A new policy may rule that out."""
        is_new = self.facts.tasks_declared and task not in (SETUP, *self.facts.checks)
        return "old" in entry.policies and not is_new

    def host_of(self, failure: Observation) -> frozenset[str] | None:
        """Where to confirm it. If its host offers no slots, start over on any other."""
        return frozenset({failure.host}) if failure.host in self.facts.hosts else None

    def must_run_alone(self, failure: Observation) -> bool:
        """Whether the next try needs the host to itself. A first timeout does not: it may be a
        hang, so it is first repeated beside its control."""
        is_first_timeout = failure.report.timed_out and failure.run.purpose in ("gate", "probe")
        return not (self.is_undisturbed(failure) or is_first_timeout)

    def is_undisturbed(self, failure: Observation) -> bool:
        """Whether other runs on the host can be ruled out as its cause."""
        if failure.run.alone or not failure.overlapped:
            return True
        if failure.report.timed_out:
            return host_kept_up(failure, self.real_passes(failure.task))
        return self.sharing(failure.task, failure.host).safe

    def independent(self, failures: Sequence[Observation]) -> list[Observation]:
        """One task's failures, with all that may be collisions counted as one at most."""
        sure = [failure for failure in failures if self.is_undisturbed(failure)]
        doubtful = [failure for failure in failures if failure not in sure]
        if doubtful and collides(self.task(doubtful[0].task), self.facts.now):
            return sure
        return sorted(sure + doubtful[:1], key=lambda failure: failure.ended)

    def flake_record(self, name: str, suspect: int | None = None) -> FlakeRecord:
        """The task's flakes and passes, less the flakes that its collisions explain.

        A flake is stored only once its tree lands. Failures that a pass already contradicts are
        added here, unless the `suspect` may have caused them.
        """
        task = self.task(name)
        is_serial = collides(task, self.facts.now)
        flakes = task.record.flakes - task.record.overlapped * is_serial
        flakes += sum(
            suspect not in failure.members and (self.is_undisturbed(failure) or not is_serial)
            for failure in self._contradicted(name)
        )
        return FlakeRecord(task.record.passes, flakes)

    def _contradicted(self, name: str) -> list[Observation]:
        """The failures of submissions that have also passed together, on the same tip."""
        if name not in self._contradictions:
            results = [r for r in self.of_task(name) if r.members and not r.limit]
            passed = {r.combination for r in results if r.passed}
            self._contradictions[name] = [
                failure
                for failure in results
                if not failure.passed and any(_includes(c, failure.combination) for c in passed)
            ]
        return self._contradictions[name]

    def beyond_chance(
        self, name: str, failures: int, passes: int = 0, tries: int = 0, suspect: int | None = None
    ) -> bool:
        """Whether so many failures of the task are too many to be flakes."""
        failures -= self.task(name).flaky
        record = self.flake_record(name, suspect)
        is_serial = self.facts.parallel == 1
        return chance.beyond_chance(record, failures, passes, tries, is_serial)


def host_kept_up(timeout: Observation, passes: Iterable[Observation]) -> bool:
    """Whether another run passed the task with ease meanwhile, so the host was not overloaded."""
    start, end = timeout.run.started, timeout.ended
    return any(
        other.host == timeout.host
        and (took := other.ended - other.run.started) <= (end - start) / 2
        and start + took / 2 < other.ended <= end
        for other in passes
    )


def look_alike(one: Observation, other: Observation) -> bool:
    """Whether two failures read the same, but for numbers such as times and addresses."""
    if one.limit == other.limit == "run":
        return True  # which task a run's timeout hits is chance
    a, b = ((f.task, f.report.exit_code, _NUMBER.sub("0", f.report.output)) for f in (one, other))
    return a == b


def _includes(whole: Combination, part: Combination) -> bool:
    same_start = (whole.base, whole.policy) == (part.base, part.policy)
    return same_start and set(whole.members).issuperset(part.members)


def _first_kills(results: Sequence[Observation]) -> Iterator[Observation]:
    """A first kill is put down to the machine. Later ones count as failures."""
    seen: set[tuple[str, int | str]] = set()
    for result in results:
        if result.report.exit_code == KILLED and not result.passed and not result.report.timed_out:
            victims = {(result.task, victim) for victim in result.members or (result.base,)}
            if seen.isdisjoint(victims):
                yield result
            seen |= victims


def _hangs(facts: Facts) -> Iterator[Observation]:
    """A hung task counts as a failure until it has a result, even if its run is cancelled."""
    for run in facts.runs:
        if run.hang and run.state not in ("finished", "timeout"):
            task, noticed = run.hang
            if not any(r.run.id == run.id and r.task == task for r in facts.results):
                report = TaskResult(task, "failed", run.started)
                yield Observation(run, report, noticed, is_hang=True)
