"""How long a graph of tasks will take, from how long each one took before."""

import heapq
from collections.abc import Mapping, Sequence

from sluice.model.graphs import start_order


def usual(lengths: Sequence[float]) -> float | None:
    """The mean, less the extremes once there are enough: one cold cache should not sway it."""
    kept = sorted(lengths)[1:-1] if len(lengths) >= 5 else lengths
    return sum(kept) / len(kept) if kept else None


def remaining(lengths: Sequence[float], elapsed: float) -> float | None:
    """What is left of a task, going by the times it got this far. None if it never has."""
    longer = usual([length for length in lengths if length > elapsed])
    return None if longer is None else longer - elapsed


def makespan(
    waiting: Mapping[str, float],
    running: Mapping[str, float],
    before: Mapping[str, Sequence[str]],
    jobs: int,
) -> float:
    """Play the run forward: `jobs` at a time, in order, each once those `before` it have ended.

    `waiting` and `running` give the seconds that each unfinished task still needs.
    """
    names = list(waiting)
    followers: dict[str, list[int]] = {name: [] for name in (*waiting, *running)}
    blockers = [0] * len(names)
    for index, name in enumerate(names):
        for earlier in before.get(name, ()):
            if earlier in followers:
                followers[earlier].append(index)
                blockers[index] += 1
    ready = [index for index, count in enumerate(blockers) if not count]
    ends = sorted((secs, name) for name, secs in running.items())
    now = 0.0
    while ready or ends:
        while ready and len(ends) < jobs:
            name = names[heapq.heappop(ready)]
            heapq.heappush(ends, (now + waiting[name], name))
        now, name = heapq.heappop(ends)
        for index in followers[name]:
            blockers[index] -= 1
            if not blockers[index]:
                heapq.heappush(ready, index)
    return now


def critical_first(lengths: Mapping[str, float], before: Mapping[str, Sequence[str]]) -> list[str]:
    """The tasks, those with the most work hanging on them first, which keeps a run short."""
    hanging = dict(lengths)
    for name in reversed(start_order({name: before[name] for name in lengths}, ())):
        for earlier in before[name]:
            if earlier in hanging:
                hanging[earlier] = max(hanging[earlier], lengths[earlier] + hanging[name])
    return sorted(hanging, key=hanging.__getitem__, reverse=True)
