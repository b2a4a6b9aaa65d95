"""What one queue's rounds work with."""

from collections.abc import Callable
from typing import NamedTuple

from sluice.decide.lineup import Conflicts
from sluice.queue.rounds.builder import Builder
from sluice.queue.rounds.lander import Lander
from sluice.queue.rounds.merges import MergeTroubles
from sluice.store.database import Database


class TargetContext(NamedTuple):
    db: Database
    mover: Lander
    builder: Builder
    troubles: MergeTroubles
    conflicts: dict[tuple[str, int], Conflicts]
    """By the commit and the submission that do not merge."""
    now: Callable[[], float]
    launch: Callable[[], None]
    """Has this host act at once on the orders given so far."""
    record: Callable[[str], None]
    """Adds a decision to the driver's log."""
