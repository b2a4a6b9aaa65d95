"""How long tasks take: from history, else from the results at hand, else a guess."""

from collections.abc import Iterable

from sluice.planner.model import Facts

FIRST_GUESS = 10.0
SHORTEST = 0.001


class Lengths:
    def __init__(self, facts: Facts) -> None:
        self._known = {n: t.length for n, t in facts.tasks.items() if t.length is not None}
        seen: dict[str, float] = {}
        for result in facts.results:
            if result.task not in self._known and result.started:
                seen[result.task] = max(seen.get(result.task, 0), result.ended - result.started)
        self._known |= seen
        # A task that has never ended is likely to go on for as long again.
        oldest = max((facts.now - run.task_started for run in facts.going), default=0.0)
        self._guess = max(FIRST_GUESS / max(len(facts.tasks), 1), 2 * oldest)
        self._jobs = facts.jobs
        self.gate = self.of(facts.tasks or self._known or ("",))
        """One full, passing run."""

    def task(self, name: str) -> float:
        return max(self._known.get(name, self._guess), SHORTEST)

    def of(self, names: Iterable[str]) -> float:
        """One run of these tasks."""
        lengths = [self.task(name) for name in names]
        return max(sum(lengths) / self._jobs, *lengths, SHORTEST)
