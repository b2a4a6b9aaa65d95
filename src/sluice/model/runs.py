"""Runs and the hosts that execute them, as the store holds them."""

from typing import NamedTuple

from sluice.model.records import Link


class Hang(NamedTuple):
    """A task that has taken so much longer than usual that it is probably hung."""

    task: str
    noticed: float


class Run(NamedTuple):
    id: int
    target: str
    check: int | None
    """The number of the `sluice check` that it serves; None for the target's queue."""
    base: str
    chain: tuple[Link, ...]
    commit: str
    key: str
    """Names the tree, the submitted commits in it and the policy."""
    purpose: str
    trial: bool
    """It tests under the policy that the combination brings, not the target's."""
    alone: bool
    timeout: float
    length: float | None
    host: str
    worker: str
    """The clone that holds its folder."""
    assigned: float
    started: float | None = None
    tasks: tuple[str, ...] | None = None
    """The tasks that it must report on, in order. None until a task runner has planned."""
    cancelled: bool = False
    ended: float | None = None
    how: str | None = None
    reason: str = ""
    cpu_secs: float = 0.0
    cleared: bool = False
    """Its worker has seen that all its processes are gone."""
    hang: Hang | None = None
    """Once set, the run goes on to its timeout without counting against any limit on slots."""

    @property
    def members(self) -> tuple[int, ...]:
        return tuple(link.number for link in self.chain)


class Worker(NamedTuple):
    """A clone that offers its host's slots to a shared queue."""

    id: str
    host: str
    slots: int
    cores: int
    """How many it gives to checks: none if `[runs] max` is 0."""
    expires: float
