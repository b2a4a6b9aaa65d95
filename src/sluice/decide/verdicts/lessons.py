"""What the results teach that must outlast them: flakes, safe sharing, and strikes."""

from collections.abc import Iterator
from itertools import pairwise

from sluice.decide.model import (
    Combination,
    Flaked,
    Members,
    Observation,
    PassedTogether,
    Sharing,
    Strike,
)
from sluice.decide.verdicts.evidence import Evidence

_IN_STEP, _TOGETHER = 0.8, 0.3
"""A task may hold its port only in the middle, so less overlap than the first proves no safety."""


def flakes(evidence: Evidence, landing: Members) -> Iterator[Flaked]:
    """A failure was a flake if the tip then passed, or if all that was in its tree lands."""
    results, health = evidence.results, evidence.health
    sound = results.contents(Combination(evidence.facts.tip, landing)) or frozenset()

    def may_have_collided(failure: Observation) -> bool:
        return not (results.is_fair(failure) or failure.report.timed_out)

    def is_unfounded(failure: Observation) -> bool:
        if landing and (contents := results.contents(failure.combination)) and contents <= sound:
            return True
        if not failure.combination.members:
            return False
        # Collisions cannot wait for a landing, since they may be what prevents one.
        what = failure.combination[1:]
        same = [
            result for result in results.of_task(failure.task) if result.combination[1:] == what
        ]
        failed = [result for result in same if not result.passed]
        return same[-1].passed and len(failed) > 1 and all(map(may_have_collided, failed))

    failures = (
        r for r in evidence.valid if not (r.passed or r.is_hang or r.run.purpose == "control")
    )
    found = [f for f in failures if not health.may_be_red(f.task) and is_unfounded(f)]
    for failure in (*health.flakes(), *found):
        yield Flaked(failure, may_have_collided(failure))


def passes_together(evidence: Evidence) -> Iterator[PassedTogether]:
    facts = evidence.facts
    passes: dict[tuple[str, str], list[Observation]] = {}
    for result in evidence.valid:
        if result.passed and result.overlapped and not result.replayed:
            passes.setdefault((result.run.host, result.task), []).append(result)
    for (host, task), found in passes.items():
        known = evidence.results.task(task).sharing.get(host, Sharing())
        if host in facts.hosts and not known.safe:
            pairs = list(pairwise(sorted(found, key=lambda result: result.report.started)))
            if any(_overlap(*pair) > _IN_STEP for pair in pairs):
                yield PassedTogether(host, task, is_safe=True)
            elif known.collisions and any(_overlap(*pair) > _TOGETHER for pair in pairs):
                yield PassedTogether(host, task, is_safe=False)


def strikes(evidence: Evidence) -> Iterator[Strike]:
    """Stored as they come, so that withdrawing before the verdict wipes nothing."""
    for (number, task, policy), tally in evidence.tallies.items():
        stored = {strike[:3]: strike.failures for strike in evidence.entry(number).strikes}
        if stored.get((number, task, policy), 0) != tally.strikes:
            yield Strike(number, task, policy, tally.strikes)


def _overlap(first: Observation, second: Observation) -> float:
    """The share of the longer one's time in which both were going."""
    shared = (
        min(first.report.started + first.report.secs, second.report.started + second.report.secs)
        - second.report.started
    )
    return shared / max(first.report.secs, second.report.secs, 1e-6)
