"""The newest runs on one axis of time."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sluice.model.records import Run
from sluice.store import runs
from sluice.store.database import Database
from sluice.views.waterfall import Archive, Waterfall

MOST_RUNS = 60
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_SHORTEST_LULL = 120.0


class Timeline(NamedTuple):
    start: float
    end: float
    falls: tuple[Waterfall, ...]

    @classmethod
    def of(cls, falls: Sequence[Waterfall]) -> "Timeline":
        starts = [start_of(fall) for fall in falls]
        ends = [start + fall.span for start, fall in zip(starts, falls, strict=True)]
        return cls(min(starts, default=0), max(ends, default=1), tuple(falls))

    def ticks(self) -> list[tuple[float, str]]:
        """Round instants of local time, each with its label."""
        step = round_step(self.end - self.start, 6)
        shape = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21600 else "%a %H:%M"
        zone = time.localtime(self.start).tm_gmtoff
        first = int(self.start + zone) // step * step + step - zone
        instants = range(first, int(self.end) + 1, step)
        return [(at, time.strftime(shape, time.localtime(at))) for at in instants]


def read(
    db: Database, archive: Archive, going: Sequence[Waterfall], period: float | None
) -> Timeline:
    """Newest first. With no period, the latest stretch of work, however long ago it was."""
    found = runs.ended_since(db, db.now() - period if period else 0, MOST_RUNS)
    ended = [run for run in found if run.started]
    if period is None:
        ended = _since_the_last_lull(ended, [fall.run for fall in going], db.now())
    falls = [*going, *map(archive.of, ended)]
    return Timeline.of(sorted(falls, key=lambda fall: -fall.run.id))


def start_of(fall: Waterfall) -> float:
    return fall.run.started or fall.run.assigned


def round_step(span: float, most: int) -> int:
    """The shortest round length of time that covers `span` in `most` steps."""
    days = int(span / most / 86400) + 1
    return next((step for step in _STEPS if step * most >= span), days * 86400)


def _since_the_last_lull(ended: list[Run], going: list[Run], now: float) -> list[Run]:
    """A lull longer than the work after it would take up most of the axis."""
    latest = now if going or not ended else ended[0].ended or now
    earliest = min((run.started or now for run in going), default=latest)
    for index, run in enumerate(ended):
        if earliest - (run.ended or now) > max(_SHORTEST_LULL, latest - earliest):
            return ended[:index]
        earliest = min(earliest, run.started or now)
    return ended
