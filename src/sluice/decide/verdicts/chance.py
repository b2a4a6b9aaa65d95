"""How many failures it takes to rule out bad luck.

A task's flake rate is not known, only estimated from its record. So the chance of a string of
failures is averaged over every rate that the record allows: a beta-binomial tail.
"""

from math import comb, prod

from sluice.decide.model import FlakeRecord

RISK = 0.0005
"""The accepted chance of blaming a sound submission."""
LAST_RISK = 0.05
"""The same once it is out of tries, when the alternative is no verdict."""
MAX_TRIES, MAX_IN_A_ROW = 12, 9
"""The most runs of a task for one submission, and the most if all of them fail."""
MIN_FAILURES = 2
ENOUGH_WITH_NO_FLAKE = 3
"""Failures that settle it if the task has never flaked, however short its record."""

# With no record a task most likely flakes seldom or never, but may flake a lot.
_ASSUMED_FLAKES, _ASSUMED_PASSES = 0.2, 4.0


def chance(record: FlakeRecord, failures: int, passes: int) -> float:
    """That a sound tree fails at least `failures` times in `failures + passes` runs."""
    flaked, passed = record.flakes + _ASSUMED_FLAKES, record.passes + _ASSUMED_PASSES
    runs = failures + passes
    ways = sum(
        comb(runs, count)
        * _rising_factorial(flaked, count)
        * _rising_factorial(passed, runs - count)
        for count in range(failures, runs + 1)
    )
    return ways / _rising_factorial(flaked + passed, runs)


def beyond_chance(
    record: FlakeRecord, failures: int, passes: int, tries: int, is_serial: bool
) -> bool:
    """`is_serial` is for `parallel = 1`, where each repeat holds up the queue."""
    enough = MIN_FAILURES if is_serial else ENOUGH_WITH_NO_FLAKE
    if failures >= enough and not (record.flakes or passes):
        return True
    risk = LAST_RISK if is_out_of_tries(failures, passes, tries) else RISK
    return failures >= MIN_FAILURES and chance(record, failures, passes) <= risk


def is_out_of_tries(failures: int, passes: int, tries: int) -> bool:
    return tries >= MAX_TRIES or (failures >= MAX_IN_A_ROW and not passes)


def _rising_factorial(start: float, count: int) -> float:
    return prod(start + step for step in range(count))
