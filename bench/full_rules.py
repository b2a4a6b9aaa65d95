"""Plays the simulator's workloads through the real leader and store, repeats and controls included.

A fixed policy replaces only the scheduler's choice of runs, so all get the same verdicts.
"""

import sys
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import simulator
from simulator import Members, Policy, State, Submission

from sluice.decide.model import Start
from sluice.decide.schedule import slots
from sluice.decide.schedule.chooser import Choice

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.decide.world import Change, Check, World

__all__ = ["Change", "Check", "World"]

GATE = 60.0
"""Seconds to the simulator's unit of time."""
STARTUP = 0.15
"""Seconds from the start of a run to its first task."""
FLAKY_TASK = "2"


def replay(
    work: list[Submission], policy: Policy | None = None, flakes: float = 0.0, **options
) -> World:
    """`flakes` is the chance that the longest task fails on a sound tree."""
    checks = {
        str(task): Check(length * GATE, flakes=flakes * (str(task) == FLAKY_TASK))
        for task, length in enumerate(simulator.TASK_LENGTHS)
    }
    world = World(checks, startup=STARTUP, **{"slots": simulator.SLOTS, **options})
    start = world.now
    with patch.object(slots, "choose", _chooser(policy)) if policy else nullcontext():
        for arrives, group in groupby(work, key=lambda submission: submission.arrives):
            world.advance(start + arrives * GATE)
            for submission in group:
                world.submit(Change(None if submission.breaks is None else str(submission.breaks)))
            world.round()
        world.drain()
    return world


def time_to_land(world: World) -> float:
    return mean(s.ended - s.submitted for s in world.ended if s.state == "landed") / GATE


def _chooser(policy: Policy):
    def choose(evidence, lengths, waiting, colliding, going, free_slots, reserved):
        class Seen(State):
            def passed(self, members: Members) -> bool:
                return evidence.has_passed(members)

            def failed(self, members: Members) -> bool:
                return bool(evidence.failures(members))

        tip = evidence.facts.tip
        running = {a.combination.members: a for a in going if a.combination.base == tip}
        wanted = policy(Seen(queue=list(waiting[: evidence.facts.batch]), running=running))
        kept = [running[members] for members in wanted if members in running]
        new = [m for m in wanted if m not in running and not evidence.has_passed(m)]
        starts = [
            Start(m, evidence.tasks_to_run(m), "gate") for m in new if m not in reserved.members
        ]
        room = min(max(free_slots - len(kept), 0), 1 if colliding else len(starts))
        return Choice([active for active in going if active not in kept], starts[:room])

    return choose
