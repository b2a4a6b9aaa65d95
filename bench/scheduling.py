"""The shipped scheduler beside three fixed policies, on the workloads of simulator.py.

Run: python bench/scheduling.py [yardstick] [others] [rules] [compared] [bursts] [--seeds N]
"""

import argparse
from contextlib import contextmanager
from itertools import product
from multiprocessing import Pool
from statistics import geometric_mean, mean

import simulator
from full_rules import GATE, STARTUP, Change, Check, World, replay, time_to_land
from simulator import Members, State

from sluice.decide.model import (
    ActiveRun,
    Combination,
    Entry,
    Facts,
    Observation,
    RunFacts,
    TaskProfile,
)
from sluice.decide.schedule.chooser import Reserved, choose
from sluice.decide.schedule.lengths import Lengths
from sluice.decide.verdicts.evidence import Evidence
from sluice.model.results import TaskResult

# Each is a workload, and how it is played.
HARDER = {
    "32 at once, 1% broken": ((32, None, 0.01), {}),
    "16 per gate, 1% broken": ((100, 16, 0.01), {}),
    "16 at once, 30% broken": ((16, None, 0.3), {}),
    "4 per gate, 30% broken": ((100, 4, 0.3), {}),
    "32 at once, 5%, flakes 10%": ((32, None, 0.05), {"flakes": 0.1}),
    "8 per gate, 10%, flakes 10%": ((100, 8, 0.1), {"flakes": 0.1}),
    "32 at once, 5%, jobs = 3": ((32, None, 0.05), {"jobs": 3}),
    "8 per gate, 10%, jobs = 3": ((100, 8, 0.1), {"jobs": 3}),
}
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
    """The scheduler as a policy of the simulator, which lands and blames by itself.

    It is told the true task lengths, as history would tell it, and no failure rates.
    """
    known, going = facts(state), list(state.running)
    wanted = {members: tuple(run.tasks) for members, run in state.running.items()}
    nothing = Reserved(frozenset(), frozenset())
    cancels, starts = choose(
        Evidence(known), Lengths(known), state.queue, frozenset(), known.going, known.slots, nothing
    )
    for active in cancels:
        del wanted[going[active.run.id]]
    return wanted | {(*state.landed, *s.members): tuple(map(int, s.tasks)) for s in starts}


def facts(state: State) -> Facts:
    landed, queued = set(state.landed), set(state.queue)

    def run(id: int, members: Members, started: float = 0.0) -> RunFacts:
        combination = Combination("older", tuple(n for n in members if n not in landed))
        if members[: len(landed)] == state.landed:
            combination = Combination("tip", members[len(landed) :])
        is_gate = id < 0 or len(state.running[members].tasks) > 1
        return RunFacts(id, combination, "gate" if is_gate else "probe", None, started, "going")

    tasks = {str(n): TaskProfile(length * GATE) for n, length in enumerate(simulator.TASK_LENGTHS)}
    results = [
        Observation(
            run(-1, members), TaskResult(str(task), "passed" if passed else "failed", 0.0), 0.0
        )
        for (members, task), passed in state.results.items()
        if members[-1] in queued
    ]
    going = [
        ActiveRun(
            run(n, members, r.started * GATE), tuple(map(str, r.tasks)), r.task_started * GATE
        )
        for n, (members, r) in enumerate(state.running.items())
    ]
    plans = {r.combination: frozenset(tasks) for r in results}
    queue = [Entry(number, 0.0) for number in state.queue]
    now, slots = state.now * GATE, simulator.SLOTS
    return Facts(now, "tip", queue, list(tasks), tasks, plans, results, going, slots)


def burst(broken: set[int], slots: int, history: bool, gap: float = 0.07) -> World:
    """16 submissions in quick succession, under one task of 2 s."""
    world = World({"check": Check(2.0)}, slots=slots, startup=STARTUP, history=history)
    if history:
        world.submit()
        world.drain()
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


def _played(shape: tuple, options: dict, policy: str, seed: int) -> float:
    work = simulator.workload(*shape, seed)
    return time_to_land(replay(work, simulator.BASELINES.get(policy), seed=seed, **options))


def _under_all_rules(workloads: dict, policies: list[str], seeds: range) -> None:
    print(f"{'time to land':30}" + "".join(f"{name:>8}" for name in policies))
    rows = []
    with Pool() as pool:
        for title, (shape, options) in workloads.items():
            trials = ([(shape, options, name, seed) for seed in seeds] for name in policies)
            rows.append([mean(pool.starmap(_played, each)) for each in trials])
            _print_row(title, rows[-1])
    _print_row("geometric mean", [geometric_mean(column) for column in zip(*rows, strict=True)])


def _print_row(title: str, times: list[float]) -> None:
    *fixed, ours = times
    ratio = f"  {min(fixed) / ours:.2f}x the best" if fixed else ""
    print(f"{title:30}" + "".join(f"{time:8.2f}" for time in times) + ratio, flush=True)


def rules(seeds: range) -> None:
    workloads = {title: (shape, {}) for title, shape in simulator.WORKLOADS.items()}
    _under_all_rules(workloads, ["sluice"], seeds)


def compared(seeds: range) -> None:
    workloads = {title: (shape, {}) for title, shape in simulator.WORKLOADS.items()}
    _under_all_rules(workloads | HARDER, [*simulator.BASELINES, "sluice"], seeds)


def bursts(_seeds: range) -> None:
    print("broken  slots  history  first arrival to last outcome  mean time to land  runs")
    for broken, slots, history in product((set(), {5, 12}), (4, 1), (False, True)):
        world = burst(broken, slots, history)
        ended = world.ended[-16:]
        span = max(s.ended for s in ended) - ended[0].submitted
        to_land = mean(s.ended - s.submitted for s in ended if s.state == "landed")
        print(
            f"{len(broken):6} {slots:6} {history!s:>8} {span:28.2f} s"
            f" {to_land:16.2f} s {len(world.runs) - history:5}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (yardstick, others, rules, compared, bursts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(arguments.seeds))
        print()


if __name__ == "__main__":
    main()
