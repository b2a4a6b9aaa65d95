"""Gives the slots to prefixes of the queue."""

from collections.abc import Sequence

from sluice.planner.evidence import Evidence
from sluice.planner.lengths import Lengths
from sluice.planner.model import Going, Start


def choose(
    evidence: Evidence, lengths: Lengths, going: Sequence[Going], slots: int, busy: frozenset[str]
) -> tuple[list[Going], list[Start]]:
    """The going runs to cancel and the runs to start."""
    facts = evidence.facts
    line = tuple(evidence.places)[len(evidence.suspects) :][: facts.batch]
    useful = []
    for count in range(1, len(line) + 1):
        if evidence.failures(line[:count]) or not evidence.can_build(line[:count]):
            break
        useful.append(line[:count])
    kept = [r for r in going if r.combination.base == facts.tip and r.combination.members in useful]
    cancels = [run for run in going if run not in kept]
    if any(task.sharing == "collides" for task in facts.tasks.values()):
        slots = min(slots, 0 if busy else 1)
    taken = {run.combination.members for run in kept}
    parts = max(slots - len(kept), 0)
    cuts = [useful[len(useful) * n // parts - 1] for n in range(parts, 0, -1)] if useful else []
    starts = [
        Start(members, tuple(evidence.lacking(members)), "gate")
        for members in dict.fromkeys(cuts)
        if members not in taken and not evidence.has_passed(members)
    ]
    return cancels, starts
