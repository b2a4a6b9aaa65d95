"""Shares the hosts' slots among a repository's queues, and picks a host for each run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import ceil
from typing import NamedTuple


class Host(NamedTuple):
    slots: int
    cores: int
    overload_limit: int | None = None


class Capacity:
    def __init__(self, hosts: Mapping[str, Host], busy: Iterable[str]) -> None:
        """`busy` has a host for each run that holds a slot."""
        self._hosts, self._busy = hosts, Counter(busy)

    def allowance(self, going: int, queues_left: int, cores_per_run: float) -> int:
        """How many runs a queue may have in all. Free slots are split among the queues left."""
        free = sum(max(0, self._free(name)) for name in self._hosts)
        limit = sum(_max_runs(host, cores_per_run) for host in self._hosts.values())
        return min(limit, going + ceil(free / queues_left))

    def release(self, name: str) -> None:
        self._busy[name] -= 1

    def take(self, cores_per_run: float, among: frozenset[str] | None, wait: bool) -> str | None:
        """The least busy host, if it has a free slot or the run is to `wait` for one."""
        names = [name for name in self._hosts if among is None or name in among]
        name = max(names, key=lambda each: self._free(each, cores_per_run), default=None)
        if name is None or not (wait or self._free(name) > 0):
            return None
        self._busy[name] += 1
        return name

    def _free(self, name: str, cores_per_run: float | None = None) -> int:
        return _max_runs(self._hosts[name], cores_per_run) - self._busy[name]


def _max_runs(host: Host, cores_per_run: float | None) -> int:
    """More runs than the cores can take would only slow down the one that could land."""
    by_cores = int(host.cores / cores_per_run + 0.3) if cores_per_run else host.slots
    return min(host.slots, max(1, by_cores), host.overload_limit or host.slots)
