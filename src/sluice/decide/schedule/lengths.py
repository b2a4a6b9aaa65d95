"""How long tasks take: from history, else from the results at hand, else a guess."""

from collections.abc import Iterable, Sequence

from sluice.decide.model import ActiveRun, Facts

FIRST_GUESS = 10.0
SHORTEST = 0.001


class Lengths:
    def __init__(self, facts: Facts) -> None:
        self._known = {n: t.length for n, t in facts.tasks.items() if t.length is not None}
        seen: dict[str, float] = {}
        for result in facts.results:
            if result.task not in self._known and result.report.secs:
                seen[result.task] = max(seen.get(result.task, 0), result.report.secs)
        self._known |= seen
        # A task that has never ended is likely to go on for as long again.
        oldest = max((facts.now - a.progressed for a in facts.going if not a.run.hang), default=0)
        self._guess = max(FIRST_GUESS / max(len(facts.checks), 1), 2 * oldest)
        self._facts = facts
        self.gate = self.of(facts.checks) if facts.checks else self._guess
        """One full, passing run."""

    def task(self, name: str) -> float:
        return max(self._known.get(name, self._guess), SHORTEST)

    def of(self, names: Iterable[str]) -> float:
        """One run of these tasks."""
        lengths = [self.task(name) for name in names]
        return max(sum(lengths) / self._facts.jobs, *lengths, SHORTEST)

    def elapsed(self, active: ActiveRun, tasks: Sequence[str]) -> float:
        """How far a run has got with the `tasks` that it has left."""
        facts, run = self._facts, active.run
        since_last = facts.now - active.progressed
        if facts.jobs == 1 or not tasks:
            return since_last
        # With several jobs, they may have started beside tasks that have since ended.
        ended = [result.task for result in facts.results if result.run.id == run.id]
        head_start = self.of([*ended, *tasks]) - self.of(tasks)
        return max(since_last, facts.now - run.started - head_start)
