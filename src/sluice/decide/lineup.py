"""Decides from the merge results who can be tested, who waits, and who ends untested."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sluice.decide.model import Members, PolicyVersion
from sluice.model.errors import SluiceError
from sluice.model.text import listing

SLOW_SECS = 1.0
"""A merge that takes longer than this no longer keeps those behind it waiting."""
YIELD_SECS = 300.0
"""Each landing restarts a slow merge, so after this long the others wait for it again."""
MAX_FAULTS = 3


class Queued(NamedTuple):
    number: int
    parents: tuple[int, ...] = ()
    """The unlanded submissions that it is stacked on."""
    lost_parent: int | None = None
    """A parent that ended without landing."""
    held: str | None = None
    """Why it must wait, whether or not it merges."""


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
    """Another submission has merged since, so the fault is specific to this one."""


class Merging(NamedTuple):
    secs: float
    """Time spent merging, including abandoned attempts."""


class Orphaned(NamedTuple):
    parent: int


Merge = Merged | AddsNothing | Conflicts | Untestable | Faulted | Merging
Ending = AddsNothing | Conflicts | Untestable | Faulted | Orphaned


class Ready(NamedTuple):
    members: Members | None
    """Itself and all that are ready ahead of it; None while it is merged again."""
    policies: tuple[PolicyVersion, ...]


class Lineup(NamedTuple):
    ready: dict[int, Ready]
    """In queue order."""
    held: dict[int, str]
    """Those that must wait, and why."""
    ended: dict[int, Ending]


class _Waits(NamedTuple):
    reason: str
    blocks_others: bool = False


def line_up(
    queue: Sequence[Queued],
    merge: Callable[[Members, int], Merge],
    limit: int,
    under_test: Mapping[int, tuple[PolicyVersion, ...]],
) -> Lineup:
    """`merge(ahead, number)` merges a submission onto the tip plus `ahead`.

    Submissions `under_test` stay ready while they merge again, so that their runs go on.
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
        elif len(lineup.ready) < limit:
            placed = _place(merge, ahead, number, is_stacked=bool(parents))
            if isinstance(placed, Merged):
                ahead = (*ahead, number)
                lineup.ready[number] = Ready(ahead, placed.policies)
            elif isinstance(placed, Merging) and number in under_test:
                lineup.ready[number] = Ready(None, under_test[number])
            elif isinstance(placed, Merging):
                # Only one yields, or each would restart whenever one ahead of it finished.
                one_yields = yields = SLOW_SECS <= placed.secs < YIELD_SECS and not one_yields
                lineup.held[number] = "is being merged" + ", and others go ahead meanwhile" * yields
                barrier = None if yields else f"waits for #{number} to be merged"
            elif isinstance(placed, _Waits):
                lineup.held[number] = placed.reason
                if placed.blocks_others:
                    barrier = f"waits for #{number}, which changes the policy"
            else:
                lineup.ended[number] = placed
    return lineup


def _place(
    merge: Callable[[Members, int], Merge], ahead: Members, number: int, is_stacked: bool
) -> Merge | _Waits:
    """The result of its merge, or a wait if the trouble may lie with those ahead."""
    merged = merge(ahead, number)
    if isinstance(merged, Faulted) and not (merged.others_merge and merged.tries >= MAX_FAULTS):
        return _Waits(f"could not be merged, and is tried again: {merged.reason}")
    if not ahead or isinstance(merged, Merged | Merging | Faulted):
        return merged
    # A stacked submission need not make sense without its parent.
    alone = _place(merge, (), number, is_stacked=False)
    if isinstance(alone, AddsNothing) or not (is_stacked or isinstance(alone, Merged)):
        return alone
    if isinstance(merged, AddsNothing):
        return _Waits("adds nothing to those ahead, and waits for their outcome")
    if isinstance(merged, Untestable):
        return _Waits(f"waits for those ahead; with them, {merged.error.message}")
    who = listing([f"#{other}" for other in merged.others]) or "one ahead"
    reason = f"conflicts with {who} in {listing(list(merged.paths))}; waits for that outcome"
    return _Waits(reason, isinstance(alone, Merged) and "new" in alone.policies)
