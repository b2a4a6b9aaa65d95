"""What one queue's rounds work with. It lasts from round to round, until one fails."""

from collections.abc import Callable
from typing import NamedTuple

from sluice.queue.rounds.builder import Builder
from sluice.queue.rounds.lander import Lander
from sluice.queue.rounds.merges import MergeTroubles
from sluice.queue.rounds.outcomes import Outcomes
from sluice.store.database import Database


class TargetContext(NamedTuple):
    db: Database
    lander: Lander
    builder: Builder
    outcomes: Outcomes
    troubles: MergeTroubles
    now: Callable[[], float]
    launch: Callable[[], None]
    """Has this host act at once on the orders given so far."""
