"""What a single result is worth as evidence, and which results can be compared."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sluice.decide.model import (
    SETUP,
    Combination,
    Entry,
    Facts,
    FlakeRecord,
    Observation,
    TaskProfile,
)
from sluice.decide.verdicts import chance, sharing
from sluice.model.graphs import closure
from sluice.model.results import TaskResult

KILLED = 137
"""What a shell exits with when its child gets SIGKILL, as from the out-of-memory killer."""
_UNKNOWN_TASK = TaskProfile()
_NUMBER = re.compile(r"\b(0x)?[0-9a-f]{6,}\b|(?<!\w)\d+(\.\d+)?")
"""Digits within a name, as in test_2, tell two failures apart."""


class Results:
    """The results that have an outcome, with the rules that hold for any one of them."""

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

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """All that runs when `names` do, in order."""
        return closure(names, lambda name: self.task(name).needs)

    def of_task(self, name: str) -> list[Observation]:
        return self._by_task.get(name, [])

    def real_passes(self, name: str) -> list[Observation]:
        """A replay says nothing of the machine today, or of luck. Repeats and controls ask for
        none, so there it only means that the runner had nothing to execute."""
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
        """The tasks of its run that could have had a part in it."""
        tasks, facts = result.run.tasks or (), self.facts
        if result.task not in tasks:
            return (result.task,)
        if result.task == SETUP:
            return (SETUP,)
        in_turn = facts.declared and facts.jobs == 1 and result.limit != "run"
        return tasks[: tasks.index(result.task) + 1] if in_turn else tasks

    def to_redo(self, failure: Observation) -> tuple[str, ...]:
        """The tasks for a run that is to do the same work."""
        work = self.work(failure)
        if self.facts.declared or failure.limit == "run":
            return work
        # A task runner's plan may hold hundreds of tasks that it replayed or never reached.
        executed = {r.task for r in self.all if r.run.id == failure.run.id and not r.replayed}
        return tuple(task for task in work if task in executed)

    def has_control(self, entry: Entry, task: str) -> bool:
        """Whether the tip can be asked: not if its policy is skipped, or has no such task."""
        is_new = self.facts.declared and task not in (SETUP, *self.facts.checks)
        return "old" in entry.policies and not is_new

    def host_of(self, failure: Observation) -> frozenset[str] | None:
        """Where to follow it up. If that host offers no slots, the case starts anew elsewhere."""
        host = failure.run.host
        return frozenset({host}) if host in self.facts.hosts else None

    def calls_for_quiet(self, failure: Observation) -> bool:
        """Whether the next try needs the host to itself. One that may hang gets that only if a
        control beside it has settled nothing."""
        is_first_timeout = failure.report.timed_out and failure.run.purpose in ("gate", "probe")
        return not (self.is_fair(failure) or is_first_timeout)

    def is_fair(self, failure: Observation) -> bool:
        """Whether other runs on the host can be ruled out as its cause."""
        if failure.run.alone or not failure.overlapped:
            return True
        if failure.report.timed_out:
            return was_outrun(failure, self.real_passes(failure.task))
        return sharing.is_safe(self.task(failure.task), failure.run.host)

    def counted(self, failures: Sequence[Observation]) -> list[Observation]:
        """Those of one task that are separate bad luck, if they are bad luck at all.

        Collisions would fail every run alike, so all that might be one count as one.
        """
        fair = [failure for failure in failures if self.is_fair(failure)]
        doubtful = [failure for failure in failures if failure not in fair]
        if doubtful and sharing.collides(self.task(doubtful[0].task), self.facts.now):
            return fair
        return sorted(fair + doubtful[:1], key=lambda failure: failure.ended)

    def flake_record(self, name: str, suspect: int | None = None) -> FlakeRecord:
        """What is known against the task, less what its collisions explain.

        A flake goes on record only once its tree lands. Those that are plain already are added
        here, unless they may be the `suspect`'s own doing.
        """
        task = self.task(name)
        collides = sharing.collides(task, self.facts.now)
        flakes = task.record.flakes - task.record.overlapped * collides
        flakes += sum(
            suspect not in failure.combination.members and (self.is_fair(failure) or not collides)
            for failure in self._contradicted(name)
        )
        return FlakeRecord(task.record.passes, flakes)

    def _contradicted(self, name: str) -> list[Observation]:
        """The failures of submissions that have also passed together, on the same tip."""
        if name not in self._contradictions:
            results = [r for r in self.of_task(name) if r.combination.members and not r.limit]
            passed = {r.combination for r in results if r.passed}
            self._contradictions[name] = [
                failure
                for failure in results
                if not failure.passed and any(_holds(c, failure.combination) for c in passed)
            ]
        return self._contradictions[name]

    def beyond_chance(
        self, name: str, failures: int, passes: int = 0, tries: int = 0, suspect: int | None = None
    ) -> bool:
        failures -= self.task(name).flaky
        record = self.flake_record(name, suspect)
        # With no flake on record, even a short record must do. A third failure is cheap to get,
        # except in a queue that has one run at a time.
        if not (record.flakes or passes) and failures >= (2 if self.facts.parallel == 1 else 3):
            return True
        return chance.beyond_chance(record, failures, passes, tries)


def was_outrun(timeout: Observation, passes: Iterable[Observation]) -> bool:
    """Whether another run passed the task with ease meanwhile, so the host was not overloaded."""
    run = timeout.run
    span = timeout.ended - run.started
    return any(
        other.run.host == run.host
        and other.ended > run.started + (other.ended - other.run.started) / 2
        and other.ended <= timeout.ended
        and other.ended - other.run.started <= span / 2
        for other in passes
    )


def look_alike(one: Observation, other: Observation) -> bool:
    """Whether two failures read the same, but for numbers such as times and addresses."""
    if one.limit == other.limit == "run":
        return True  # where a run has got to when its time is up is chance
    one_text, other_text = (_NUMBER.sub("0", f.report.output) for f in (one, other))
    return (one.task, one.report.exit_code, one_text) == (
        other.task,
        other.report.exit_code,
        other_text,
    )


def _holds(whole: Combination, part: Combination) -> bool:
    same_start = (whole.base, whole.policy) == (part.base, part.policy)
    return same_start and set(whole.members).issuperset(part.members)


def _first_kills(results: Sequence[Observation]) -> Iterator[Observation]:
    """A kill comes from outside the first time. One that repeats belongs to what is tested."""
    seen: set[tuple[str, int | str]] = set()
    for result in results:
        if result.report.exit_code == KILLED and not result.passed and not result.report.timed_out:
            base, members, _ = result.combination
            victims = {(result.task, victim) for victim in members or (base,)}
            if seen.isdisjoint(victims):
                yield result
            seen |= victims


def _hangs(facts: Facts) -> Iterator[Observation]:
    """A hung task stands as a failure until its run shows otherwise, even if it is cancelled."""
    for run in facts.runs:
        if run.hang and run.state not in ("finished", "timeout"):
            task, noticed = run.hang
            if not any(r.run.id == run.id and r.task == task for r in facts.results):
                yield Observation(
                    run, TaskResult(task, "failed", run.started), noticed, is_hang=True
                )
