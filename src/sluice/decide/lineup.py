"""From how the front of a queue merges: who can be tested, who waits, and who ends untested."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sluice.decide.model import Members, PolicyVersion
from sluice.model.errors import SluiceError
from sluice.model.text import listing

SLOW_SECS = 1.0
"""A merge that takes longer than this no longer keeps those behind it waiting."""
YIELD_SECS = 300.0
"""But each landing makes it start again, so after this long it keeps its place."""
MOST_FAULTS = 3


class Queued(NamedTuple):
    number: int
    parents: tuple[int, ...] = ()
    """The submissions that it is stacked on, less those that have landed."""
    lost_parent: int | None = None
    """One of them that has ended unlanded."""
    held: str | None = None
    """Why it must stand aside, whether or not it merges."""


class Merged(NamedTuple):
    policies: tuple[PolicyVersion, ...]


class AddsNothing(NamedTuple):
    pass


class Conflicts(NamedTuple):
    paths: tuple[str, ...]
    others: tuple[int, ...]
    """The submissions that changed those paths."""


class Untestable(NamedTuple):
    error: SluiceError
    """No check could be started, for a reason that another try would not cure."""


class Faulted(NamedTuple):
    reason: str
    tries: int
    others_merge: bool
    """Something else has merged since, so the fault goes with this submission."""


class Merging(NamedTuple):
    secs: float
    """For how long it has been merging, starts that were given up included."""


class Orphaned(NamedTuple):
    parent: int


Merge = Merged | AddsNothing | Conflicts | Untestable | Faulted | Merging
Ending = AddsNothing | Conflicts | Untestable | Faulted | Orphaned


class Ready(NamedTuple):
    members: Members | None
    """Its combination when all those ahead are in it; None while it is merged again."""
    policies: tuple[PolicyVersion, ...]


class Lineup(NamedTuple):
    ready: dict[int, Ready]
    """In queue order."""
    held: dict[int, str]
    """Those that must wait, and why."""
    ended: dict[int, Ending]


class _Clash(NamedTuple):
    reason: str
    brings_policy: bool


def line_up(
    queue: Sequence[Queued],
    merge: Callable[[Members, int], Merge],
    most: int,
    under_test: Mapping[int, tuple[PolicyVersion, ...]],
) -> Lineup:
    """`merge` tells how a submission merges onto the tip with others on top.

    Those `under_test` stay in line while they merge again, or that would end their runs.
    """
    lineup, barrier, one_yields = Lineup({}, {}, {}), None, False
    ahead: Members = ()
    for number, parents, lost_parent, held in queue:
        if lost_parent:
            lineup.ended[number] = Orphaned(lost_parent)
        elif reason := held or barrier:
            lineup.held[number] = reason
        elif absent := [f"#{parent}" for parent in parents if parent not in ahead]:
            lineup.held[number] = f"is stacked on {listing(absent)}"
        elif len(lineup.ready) < most:
            placed = _place(merge, ahead, number, is_stacked=bool(parents))
            if isinstance(placed, Merged):
                ahead = (*ahead, number)
                lineup.ready[number] = Ready(ahead, placed.policies)
            elif isinstance(placed, Merging) and number in under_test:
                lineup.ready[number] = Ready(None, under_test[number])
            elif isinstance(placed, Merging):
                # If all gave way, each would start again whenever one ahead of it had finished.
                one_yields = yields = SLOW_SECS <= placed.secs < YIELD_SECS and not one_yields
                lineup.held[number] = "is being merged" + ", and others go ahead meanwhile" * yields
                barrier = None if yields else f"waits for #{number} to be merged"
            elif isinstance(placed, str):
                lineup.held[number] = placed
            elif isinstance(placed, _Clash):
                lineup.held[number] = placed.reason
                if placed.brings_policy:
                    barrier = f"waits for #{number}, which changes the policy"
            else:
                lineup.ended[number] = placed
    return lineup


def _place(
    merge: Callable[[Members, int], Merge], ahead: Members, number: int, is_stacked: bool
) -> Merge | _Clash | str:
    """Its merge; or why it waits, where the trouble may lie with those ahead."""
    merged = merge(ahead, number)
    if isinstance(merged, Faulted) and not (merged.others_merge and merged.tries >= MOST_FAULTS):
        return f"could not be merged, and is tried again: {merged.reason}"
    if not ahead or isinstance(merged, Merged | Merging | Faulted):
        return merged
    # A stacked submission need not make sense without its parent.
    alone = _place(merge, (), number, is_stacked=False)
    if isinstance(alone, AddsNothing) or not (is_stacked or isinstance(alone, Merged)):
        return alone
    if isinstance(merged, AddsNothing):
        return "adds nothing to those ahead, and waits for their outcome"
    if isinstance(merged, Untestable):
        return f"waits for those ahead; with them, {merged.error.message}"
    who = listing([f"#{other}" for other in merged.others]) or "one ahead"
    reason = f"conflicts with {who} in {listing(list(merged.paths))}; waits for that outcome"
    return _Clash(reason, isinstance(alone, Merged) and "new" in alone.policies)
