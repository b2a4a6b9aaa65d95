"""How many runs a host can take at once, judged by those that timed out together on it."""

from collections.abc import Sequence

from sluice.decide.model import Observation, RunFacts
from sluice.decide.verdicts.results import host_kept_up

_HEADROOM = 0.8
_PASSES_WEIGHED = 3


def limits(runs: Sequence[RunFacts], results: Sequence[Observation], now: float) -> dict[str, int]:
    """A limit for each overloaded host. `results` are the recent ones of tasks that timed out."""
    found = {}
    for timeout in (result for result in results if result.report.timed_out):
        host = timeout.host
        beside = [run for run in runs if run.host == host]
        passes = [r for r in results if r.passed and (r.task, r.host) == (timeout.task, host)]
        load = round(_load(timeout, beside, now))
        if load > 1 and not host_kept_up(timeout, passes):
            later = [result for result in passes if result.run.started >= timeout.ended]
            fit = (
                _runs_that_fit(timeout, result, beside, now) for result in later[-_PASSES_WEIGHED:]
            )
            found[host] = max(load // 2, min(fit, default=0))
    return found


def _load(result: Observation, runs: Sequence[RunFacts], now: float) -> float:
    """The mean number of runs on the host between a run's start and its result."""
    start, end = result.run.started, result.ended
    overlaps = (min(end, run.ended or now) - max(start, run.started) for run in runs)
    return sum(overlap for overlap in overlaps if overlap > 0) / max(end - start, 0.001)


def _runs_that_fit(
    timeout: Observation, passed: Observation, runs: Sequence[RunFacts], now: float
) -> int:
    """How many runs would still end in time, if each slowed the others down in full."""
    if timeout.limit == "run":
        allowed = timeout.ended - timeout.run.started
        took = (passed.run.ended or passed.ended) - passed.run.started
    else:
        allowed, took = timeout.report.secs, passed.report.secs
    return int(_HEADROOM * allowed / max(took, 0.001) * _load(passed, runs, now))
