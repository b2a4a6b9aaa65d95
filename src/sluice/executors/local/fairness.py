"""Whose turn it is for the host's slots. Pure."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple


class SlotRequest(NamedTuple):
    """A repository's place in the line."""

    repository: str
    since: float
    """When it began to want slots, or last took one."""
    hungry: bool = True
    """It has used all that it was offered. One that has not is owed a single slot at most."""
    alone: bool = False
    urgent: bool = False
    """It goes to the head of the line. A lone run does, unless the last one was alone too."""

    @property
    def place(self) -> tuple[bool, float]:
        return not self.urgent, self.since


def share(
    mine: SlotRequest, others: Sequence[SlotRequest], holders: Sequence[str], most: int
) -> int:
    """My part of the free slots, dealt one by one to who has fewest, then to who came first."""
    alone = [wish.place for wish in (mine, *others) if wish.alone]
    if alone and mine.place > min(alone):
        return 0
    rivals = [wish for wish in others if not alone or wish.place <= min(alone)]
    counts = Counter(holders)
    before = counts[mine.repository]
    for _ in range(most - len(holders)):
        takers = [mine, *(wish for wish in rivals if wish.hungry or not counts[wish.repository])]
        next_up = min(takers, key=lambda w: (counts[w.repository], not w.hungry, w.since))
        counts[next_up.repository] += 1
    return counts[mine.repository] - before


def without_lone_runs(wishes: Sequence[SlotRequest]) -> list[SlotRequest]:
    """The line while a hung run keeps every lone run waiting: no slot is kept free for those."""
    return [w._replace(alone=False, urgent=False) for w in wishes if w.hungry or not w.alone]


def may_run_alone(mine: SlotRequest, others: Sequence[SlotRequest], holders: Sequence[str]) -> bool:
    """Those ahead in the line go first, or a string of lone runs would shut them out."""
    return not holders and not any(w.place < mine.place and (w.hungry or w.alone) for w in others)
