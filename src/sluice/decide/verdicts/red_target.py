"""When to check whether the target is red, and what to run while it is.

On a red target each submission is run once by itself, to give its agent output and to find a fix.
The queue is also run once as a whole, for a fix that comes in several parts.
"""

from itertools import combinations
from typing import NamedTuple

from sluice.decide.model import Members, Observation, Start
from sluice.decide.verdicts.evidence import Evidence

_FAILURES_BEFORE_CHECK = 2


class TipCheck(NamedTuple):
    control: Start
    is_urgent: bool
    """Other runs would probably be wasted until the control has ended."""


class FixTrials(NamedTuple):
    runs: list[Start]
    """The trials that have no outcome yet, in the order to start them."""
    may_fix: bool
    """One of them may still fix the target, so the first suspect's verdict waits."""


def tip_check(evidence: Evidence) -> TipCheck | None:
    """A control, if the target may be red. Bisecting would then find a culprit everywhere."""
    facts, results, health = evidence.facts, evidence.results, evidence.health
    if health.red or not facts.queue:
        return None
    for streak in health.open_streaks:
        last = streak.last
        is_open = not streak.is_certain and last.host in facts.hosts - health.sick_hosts
        if is_open and last.ended >= facts.queue[0].submitted:
            return TipCheck(control_for(evidence, last), not results.flake_record(last.task).flakes)
    failures: dict[str, list[Observation]] = {}
    for result in evidence.valid:
        base, _, policy = result.combination
        if result.passed:
            failures.pop(result.task, None)
        elif base == facts.tip and policy == "old" and not result.limit:
            failures.setdefault(result.task, []).append(result)
    for task, found in failures.items():
        groups = [set(failure.members) for failure in found]
        has_passed = any(r.passed and r.base == facts.tip for r in results.of_task(task))
        # A tip that has passed is trusted until no one submission could explain the failures.
        suspicious = not has_passed or any(a.isdisjoint(b) for a, b in combinations(groups[-8:], 2))
        if suspicious and len(found) >= _FAILURES_BEFORE_CHECK and all(groups):
            control = control_for(evidence, found[-1])._replace(alone=False)
            return TipCheck(control, len(found) > _FAILURES_BEFORE_CHECK and not has_passed)
    return None


def control_for(evidence: Evidence, failure: Observation) -> Start:
    results = evidence.results
    tasks = evidence.health.without_red(results.to_redo(failure), failure)
    alone, hosts = results.must_run_alone(failure), results.host_of(failure)
    return Start((), tasks, "control", alone=alone, hosts=hosts)


def fix_trials(evidence: Evidence) -> FixTrials:
    facts, red = evidence.facts, evidence.health.red
    if not (red and facts.queue):
        return FixTrials([], may_fix=False)
    # Later arrivals are not waited for, or a steady stream would put off every verdict.
    until = max(facts.queue[0].submitted, *(streak.last.ended for streak in red))
    due = [entry.number for entry in facts.queue if entry.submitted <= until]
    whole, holds_a_fix = _whole_queue(evidence, due)
    suspects = {suspect.entry.number for suspect in evidence.suspects}
    singles = [_with_parents(evidence, n) for n in evidence.places if n not in suspects]
    if holds_a_fix:
        singles.insert(0, _keeping_policy(evidence)[: facts.batch])

    def untried(wanted: list[Members]) -> list[Start]:
        tasks = [streak.task for streak in red]
        possible = filter(evidence.can_build, dict.fromkeys(filter(None, wanted)))
        return [start for members in possible for start in evidence.gates(members, tasks)]

    near = due if holds_a_fix else due[: facts.slots]
    awaited = [whole, *(members for members in singles if members and members[-1] in near)]
    return FixTrials(untried([whole, *singles]), may_fix=bool(untried(awaited)))


def _whole_queue(evidence: Evidence, due: list[int]) -> tuple[Members, bool]:
    """The whole queue to try (empty if `due` were tried together), and whether they passed."""
    everyone = _keeping_policy(evidence)
    if len(due) > evidence.facts.batch:
        # Each verdict lets one more submission into the facts. Do not start over for each.
        due = due[: max(len(due) // 2, 2)]
    wanted = set(everyone).intersection(due)
    if len(wanted) < 2:
        return (), False

    def covers(members: Members) -> bool:
        return wanted.issubset(members)

    tip = evidence.facts.tip
    planned = (c.members for c in evidence.facts.plans if c.base == tip and covers(c.members))
    if any(map(evidence.has_passed, planned)):
        return (), True
    for result in evidence.valid:
        if not result.passed and result.base in evidence.results.tips and covers(result.members):
            return (), False
    going = (active.combination for active in evidence.facts.going)
    current = (c.members for c in going if c.base == tip and set(everyone).issuperset(c.members))
    return next(filter(covers, current), everyone), False


def _keeping_policy(evidence: Evidence) -> Members:
    return tuple(entry.number for entry in evidence.facts.queue if not entry.brings_policy)


def _with_parents(evidence: Evidence, number: int) -> Members:
    """Nothing lands past a parent, so a stacked submission is tried with all that is ahead."""
    if number not in evidence.parents:
        return (number,)
    ahead = evidence.facts.queue[: evidence.places[number] + 1]
    can_land = len(ahead) <= evidence.facts.batch and not any(e.brings_policy for e in ahead)
    return tuple(entry.number for entry in ahead) if can_land else ()
