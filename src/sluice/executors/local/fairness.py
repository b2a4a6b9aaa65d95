"""Decides which repository gets the host's free slots. Pure."""

from collections import Counter
from typing import NamedTuple


class SlotRequest(NamedTuple):
    repository: str
    since: float
    """When it began to want slots, or last took one."""
    wants_more: bool = True
    """It has used all that it was offered. One that has not is owed a single slot at most."""
    alone: bool = False
    urgent: bool = False
    """It goes first. A run that must go alone does, unless the repository's last one did too."""

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.urgent, self.since


def share(mine: SlotRequest, others: list[SlotRequest], holders: list[str], limit: int) -> int:
    """My part of the free slots. Each goes to whoever has fewest, then to whoever came first."""
    alone = [request.rank for request in (mine, *others) if request.alone]
    if alone and mine.rank > min(alone):
        return 0
    rivals = [other for other in others if not alone or other.rank <= min(alone)]
    counts = Counter(holders)
    before = counts[mine.repository]
    for _ in range(limit - len(holders)):
        takers = [mine, *(r for r in rivals if r.wants_more or not counts[r.repository])]
        next_up = min(takers, key=lambda r: (counts[r.repository], not r.wants_more, r.since))
        counts[next_up.repository] += 1
    return counts[mine.repository] - before


def without_lone_runs(requests: list[SlotRequest]) -> list[SlotRequest]:
    """While a run is hung, no other can go alone, so no slot is kept free for one."""
    return [r._replace(alone=False, urgent=False) for r in requests if r.wants_more or not r.alone]


def may_run_alone(mine: SlotRequest, others: list[SlotRequest], holders: list[str]) -> bool:
    """Earlier requests go first, or a series of lone runs would starve them."""
    return not holders and not any(r.rank < mine.rank and (r.wants_more or r.alone) for r in others)
