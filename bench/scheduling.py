"""The shipped planner beside three fixed policies, on the workloads of simulator.py.

Run: python bench/scheduling.py [yardstick] [others] [rules] [bursts] [--seeds N]
"""

import argparse
import sys
from contextlib import contextmanager
from itertools import groupby, product
from pathlib import Path
from statistics import geometric_mean, mean

import simulator
from simulator import Members, State, Submission

from sluice.planner.model import Cancel, Combination, Entry, Facts, Going, Result, Start, Task
from sluice.planner.plan import plan

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.planner.world import Change, Check, World

GATE = 60.0
"""Seconds to the simulator's unit of time."""
STARTUP = 0.15
"""Seconds from the start of a run to its first task."""

VARIANTS = {
    "other seeds": {},
    "1 slot": {"SLOTS": 1},
    "2 slots": {"SLOTS": 2},
    "16 slots": {"SLOTS": 16},
    "one task": {"TASK_LENGTHS": (1.0,), "BREAK_WEIGHTS": (1,), "EVERY_TASK": (0,)},
    "the long task breaks most": {"BREAK_WEIGHTS": (0.1, 0.2, 0.7)},
    "five equal tasks": {
        "TASK_LENGTHS": (0.2,) * 5,
        "BREAK_WEIGHTS": (1,) * 5,
        "EVERY_TASK": tuple(range(5)),
    },
}


def sluice(state: State) -> dict[Members, tuple[int, ...]]:
    """The planner as a policy of the simulator, which lands and blames by itself.

    It is told the true task lengths, as history would tell it, and no failure rates.
    """
    going = list(state.running)
    wanted = {members: tuple(run.tasks) for members, run in state.running.items()}
    for action in plan(facts(state)):
        if isinstance(action, Cancel):
            del wanted[going[action.run]]
        else:
            assert isinstance(action, Start), "the simulator has settled all that can be"
            wanted[(*state.landed, *action.members)] = tuple(map(int, action.tasks))
    return wanted


def facts(state: State) -> Facts:
    landed, queued = set(state.landed), set(state.queue)

    def combination(members: Members) -> Combination:
        if members[: len(landed)] == state.landed:
            return Combination("tip", members[len(landed) :])
        return Combination("older", tuple(n for n in members if n not in landed))

    tasks = {str(n): Task(length * GATE) for n, length in enumerate(simulator.TASK_LENGTHS)}
    results = [
        Result(combination(members), str(task), passed, 0.0, 0.0)
        for (members, task), passed in state.results.items()
        if members[-1] in queued
    ]
    going = [
        Going(
            n,
            combination(members),
            tuple(map(str, run.tasks)),
            run.started * GATE,
            run.task_started * GATE,
        )
        for n, (members, run) in enumerate(state.running.items())
    ]
    plans = {r.combination: frozenset(tasks) for r in results}
    queue = [Entry(number, 0.0) for number in state.queue]
    return Facts(state.now * GATE, "tip", queue, tasks, plans, results, going, simulator.SLOTS)


def replay(work: list[Submission]) -> World:
    """The same workload under all the rules: controls, repeats and the start-up of each run."""
    lengths = enumerate(simulator.TASK_LENGTHS)
    checks = {str(task): Check(length * GATE) for task, length in lengths}
    world = World(checks, slots=simulator.SLOTS, startup=STARTUP)
    start = world.now
    for arrives, group in groupby(work, key=lambda submission: submission.arrives):
        world.advance(start + arrives * GATE)
        for submission in group:
            world.submit(Change(None if submission.breaks is None else str(submission.breaks)))
        world.round()
    world.drain()
    return world


def time_to_land(world: World) -> float:
    landed = [number for number, outcome in world.outcomes.items() if outcome == "landed"]
    return mean(world.settled[number] - world.submitted[number] for number in landed) / GATE


def burst(broken: set[int], slots: int, history: bool, gap: float = 0.07) -> World:
    """16 submissions in quick succession, under one task of 2 s."""
    world = World({"check": Check(2.0)}, slots=slots, startup=STARTUP, history=history)
    if history:
        world.submit()
        world.drain()
        world.starts = 0
    for place in range(1, 17):
        world.advance(world.now + gap)
        world.submit(Change("check" if place in broken else None))
        world.round()
    world.drain()
    return world


@contextmanager
def varied(settings: dict):
    before = {name: getattr(simulator, name) for name in settings}
    vars(simulator).update(settings)
    yield
    vars(simulator).update(before)


def yardstick(seeds: range) -> None:
    policies = {**simulator.BASELINES, "split": simulator._batches(simulator.SLOTS + 1)}
    means = simulator.table({**policies, "sluice": sluice}, seeds)
    print(
        f"{'times sluice':24}"
        + "".join(f"{t / means['sluice']:9.2f}{'':7}" for t in means.values())
    )


def others(seeds: range) -> None:
    for title, settings in VARIANTS.items():
        print(f"\n{title}")
        with varied(settings):
            yardstick(range(1000, 1000 + len(seeds)))


def rules(seeds: range) -> None:
    print(f"{'time to land':24} simulator  all rules")
    rows = []
    for title, shape in simulator.WORKLOADS.items():
        works = [simulator.workload(*shape, seed) for seed in seeds]
        bare = mean(simulator.simulate(work, sluice).time_to_land for work in works)
        rows.append((bare, mean(time_to_land(replay(work)) for work in works)))
        print(f"{title:24} {bare:9.2f} {rows[-1][1]:10.2f}")
    bare, full = map(geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':24} {bare:9.2f} {full:10.2f}")


def bursts(_seeds: range) -> None:
    print("broken  slots  history  first arrival to last outcome  after the last arrival  runs")
    for broken, slots, history in product((set(), {5, 12}), (4, 1), (False, True)):
        world = burst(broken, slots, history)
        arrivals, end = sorted(world.submitted.values())[-16:], max(world.settled.values())
        print(
            f"{len(broken):6} {slots:6} {history!s:>8} {end - arrivals[0]:28.2f} s"
            f" {end - arrivals[-1]:21.2f} s {world.starts:5}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (yardstick, others, rules, bursts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(arguments.seeds))
        print()


if __name__ == "__main__":
    main()
