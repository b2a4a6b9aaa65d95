"""The long forms of the fault trials. Each audits the promises, and fails if one broke."""

import sys
from pathlib import Path

from rig import scratch

from tests import chaos, fleet
from tests.postgres import Server


def storm(folder, seed):
    with Server() as server:
        return fleet.storm(folder, Path.home(), server, count=200, seed=seed)


TRIALS = {
    "kills": lambda folder, seed: chaos.random_kills(folder, Path.home(), 1000, seed),
    "landing": lambda folder, _: chaos.kills_around_landing(folder, Path.home(), range(16)),
    "crowd": lambda folder, seed: chaos.crowd(folder, agents=64, each=16, seed=seed),
    "storm": storm,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TRIALS:
        with scratch() as folder:
            print(name, TRIALS[name](folder, 1), flush=True)
