"""The *line*: the queue as it will land if the best guess at each culprit is right.

A culprit or a full batch ends a *stretch* of the line, and each stretch needs a gate of its own.
"""

from typing import NamedTuple

from sluice.decide.model import Members
from sluice.decide.schedule.belief import Belief
from sluice.decide.verdicts.evidence import Evidence

MOST_STRETCHES = 32
DEFERRED = 0.9
"""What is left of a run's worth for each stretch or culprit ahead that is not yet decided."""


class Position(NamedTuple):
    """A prefix of the line."""

    mask: int
    stretch: int
    rung: int
    """Its length within its stretch."""
    urgency: float
    """1 if it could land as soon as it passed."""
    ends_stretch: bool = False


class Conviction(NamedTuple):
    """A culprit in its exact position."""

    task: str
    urgency: float


class Line(NamedTuple):
    positions: dict[Members, Position]
    convictions: dict[Members, Conviction]


def lay_line(evidence: Evidence, belief: Belief) -> Line:
    positions: dict[Members, Position] = {}
    convictions: dict[Members, Conviction] = {}
    culprits, parents = belief.culprits(), evidence.parents
    members: Members = ()
    mask = stretch = rung = 0
    urgency = 1.0
    for number, bit in belief.bits.items():
        task, held = culprits.get(bit), (*members, number)
        orphan = number in parents and not parents[number].issubset(members)
        accused = task and not orphan and task not in evidence.passed(held)
        if rung and (accused or orphan or rung == evidence.facts.batch):
            positions[members] = positions[members]._replace(ends_stretch=True)
            stretch, rung = stretch + 1, 0
            urgency *= 1.0 if evidence.has_passed(members) else DEFERRED
        if stretch > MOST_STRETCHES or held in evidence.facts.unbuildable:
            break
        if task and accused:
            convictions[held] = Conviction(task, urgency)
            urgency *= 1.0 if evidence.failures(held) else DEFERRED
        elif not orphan:
            members, mask, rung = held, mask | bit, rung + 1
            positions[members] = Position(mask, stretch, rung, urgency)
    return Line(positions, convictions)
