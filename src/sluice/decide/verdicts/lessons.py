"""What to store for later rounds: flakes, tasks that share a host safely, and strikes."""

from collections.abc import Iterator
from itertools import pairwise

from sluice.decide.model import Combination, Flaked, Members, Observation, PassedTogether, Strike
from sluice.decide.verdicts.evidence import Evidence
from sluice.model.results import TaskResult

_IN_STEP, _TOGETHER = 0.8, 0.3
"""Shares of overlap. A task may hold its port only briefly, so only the first proves it safe."""


def flakes(evidence: Evidence, landing: Members) -> Iterator[Flaked]:
    """A failure was a flake if the tip then passed, or if all that was in its tree lands."""
    results, health = evidence.results, evidence.health
    sound = results.contents(Combination(evidence.facts.tip, landing)) or frozenset()

    def may_have_collided(failure: Observation) -> bool:
        return not (results.is_undisturbed(failure) or failure.report.timed_out)

    def is_flake(failure: Observation) -> bool:
        if landing and (contents := results.contents(failure.combination)) and contents <= sound:
            return True
        if not failure.members:
            return False
        # Collisions cannot wait for a landing, since they may be what prevents one.
        key = failure.combination.key
        same = [r for r in results.of_task(failure.task) if r.combination.key == key]
        failed = [result for result in same if not result.passed]
        return same[-1].passed and len(failed) > 1 and all(map(may_have_collided, failed))

    failures = (r for r in evidence.valid if not (r.passed or r.run.purpose == "control"))
    found = [f for f in failures if not (f.is_hang or health.may_be_red(f.task)) and is_flake(f)]
    for failure in (*health.flakes(), *found):
        yield Flaked(failure, may_have_collided(failure))


def passes_together(evidence: Evidence) -> Iterator[PassedTogether]:
    passes: dict[tuple[str, str], list[TaskResult]] = {}
    for result in evidence.valid:
        if result.passed and result.overlapped and not result.replayed:
            passes.setdefault((result.host, result.task), []).append(result.report)
    for (host, task), found in passes.items():
        known = evidence.results.sharing(task, host)
        if host in evidence.facts.hosts and not known.safe:
            pairs = list(pairwise(sorted(found, key=lambda report: report.started)))
            if any(_overlap(*pair) > _IN_STEP for pair in pairs):
                yield PassedTogether(host, task, is_safe=True)
            elif known.collisions and any(_overlap(*pair) > _TOGETHER for pair in pairs):
                yield PassedTogether(host, task, is_safe=False)


def strikes(evidence: Evidence) -> Iterator[Strike]:
    """Stored as they happen, so that withdrawing before the verdict does not erase them."""
    for (number, task, policy), tally in evidence.tallies.items():
        stored = {strike[:3]: strike.failures for strike in evidence.entry(number).strikes}
        if stored.get((number, task, policy), 0) != tally.strikes:
            yield Strike(number, task, policy, tally.strikes)


def _overlap(first: TaskResult, second: TaskResult) -> float:
    """The share of the longer one's time in which both were going."""
    shared = min(first.started + first.secs, second.started + second.secs) - second.started
    return shared / max(first.secs, second.secs, 1e-6)
