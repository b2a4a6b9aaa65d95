"""What the lanes of one target share from round to round."""

from collections.abc import Callable
from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.rounds.builder import Builder
from sluice.rounds.lineup import Surveyor
from sluice.rounds.mover import Mover
from sluice.store.database import Database


class Setting(NamedTuple):
    repo: Repository
    db: Database
    mover: Mover
    builder: Builder
    surveyor: Surveyor
    now: Callable[[], float]
    launch: Callable[[], None]
    """Has this host act at once on the orders given so far."""
