"""What one queue's rounds work with."""

from collections.abc import Callable
from typing import NamedTuple

from sluice.decide.lineup import Conflicts
from sluice.rounds.builder import Builder
from sluice.rounds.merges import Troubles
from sluice.rounds.mover import Mover
from sluice.store.database import Database


class TargetContext(NamedTuple):
    db: Database
    mover: Mover
    builder: Builder
    troubles: Troubles
    conflicts: dict[tuple[str, int], Conflicts]
    """By the commit and the submission that do not merge."""
    now: Callable[[], float]
    launch: Callable[[], None]
    """Has this host act at once on the orders given so far."""
    record: Callable[[str], None]
    """Adds a decision to the driver's log."""
