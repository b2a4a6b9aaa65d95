"""How often a flaky task turns a sound branch away, and what telling it from a broken one costs.

Each trial starts with no history, and goes on until 200 sound branches have been submitted. One
in ten is broken, and always fails. Run: python bench/flakes.py [SEEDS]
"""

import sys
from itertools import product
from multiprocessing import Pool
from statistics import mean

import simulator
from full_rules import GATE, replay, time_to_land

SOUND = 200
# Arrivals in each length of a full run, and slots.
QUEUES = {
    "seldom": (0.05, 4),
    "2 per run": (2, 4),
    "8 per run": (8, 4),
    "1 per run, 1 slot": (1, 1),
}


def trial(rate: float, slots: int, flakes: float, seed: int) -> tuple[float, ...]:
    work = simulator.workload(2 * SOUND, rate, 0.1, seed)
    sound = [number for number, each in enumerate(work, 1) if each.breaks is None][:SOUND]
    work = work[: sound[-1]]
    world = replay(work, flakes=flakes, slots=slots, history=False, seed=seed)
    broken = [s for s in world.ended if s.number not in sound]
    return (
        sum(world.submission(number).state != "landed" for number in sound),
        sum(s.state == "landed" for s in broken),
        sum(not run.cancelled for run in world.runs) / len(work),
        time_to_land(world),
        mean(s.ended - s.submitted for s in broken) / GATE,
    )


def main(seeds: int = 20) -> None:
    print(
        "arrivals          flakes  turned away  worst trial  broken landed  runs  to land  to blame"
    )
    with Pool() as pool:
        for (title, queue), flakes in product(QUEUES.items(), (0, 0.05, 0.1, 0.25)):
            trials = pool.starmap(trial, [(*queue, flakes, seed) for seed in range(seeds)])
            away, landed, *costs = zip(*trials, strict=True)
            runs, to_land, to_blame = map(mean, costs)
            print(
                f"{title:18}{flakes:6.0%}{mean(away) / SOUND:13.2%}{max(away) / SOUND:13.1%}"
                f"{sum(landed):15}{runs:6.2f}{to_land:9.2f}{to_blame:10.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
