"""How long the core takes over a round, with a long queue, failures and many results.

Each case plays a simulated queue in which one submission in twenty is broken and new ones keep
it full, and times every call of the core. Run: python bench/planning.py
"""

import random
import sys
import time
from pathlib import Path
from statistics import median

from sluice.decide.plan import plan
from sluice.queue.rounds import round

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.decide.world import Change, Check, World

ROUNDS = 300
TARGET_MS = {200: 20, 2000: 200}


def measure(queued: int, tasks: int, slots: int) -> tuple[list[float], int]:
    """Each call's time in milliseconds, and the most results that any was given."""
    times, results = [], []

    def timed(facts):
        began = time.process_time()
        actions = plan(facts)
        times.append((time.process_time() - began) * 1000)
        results.append(len(facts.results))
        return actions

    rng = random.Random(1)
    checks = {f"task{n}": Check(rng.uniform(1, 30)) for n in range(tasks)}
    world, round.plan = World(checks, slots=slots), timed
    while len(times) < ROUNDS:
        for _ in range(queued - len(world.queue)):
            world.submit(Change(rng.choice(list(checks)) if rng.random() < 0.05 else None))
        world.round()
        world.advance(world.now + 10)
    return times, max(results)


def main() -> None:
    print("queued  tasks  slots  results  median ms  99% ms  worst ms  target ms")
    for queued, target in TARGET_MS.items():
        for tasks, slots in ((3, 4), (3, 16), (30, 4), (30, 16)):
            times, results = measure(queued, tasks, slots)
            times.sort()
            print(
                f"{queued:6} {tasks:6} {slots:6} {results:8} {median(times):10.1f}"
                f" {times[len(times) * 99 // 100]:7.1f} {times[-1]:9.1f} {target:10}"
            )


if __name__ == "__main__":
    main()
