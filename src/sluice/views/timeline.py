"""Runs on one axis of time: the newest, or those that a submission was in."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sluice.model import durations
from sluice.model.graphs import SETUP
from sluice.model.records import Failure, Submission
from sluice.model.runs import Run
from sluice.model.text import one_line
from sluice.store import runs
from sluice.store.database import Database
from sluice.views import lookup
from sluice.views.waterfall import Bar, RunArchive, Waterfall

MAX_RUNS = 60
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_MIN_GAP = 120.0


class Timeline(NamedTuple):
    start: float
    end: float
    waterfalls: tuple[Waterfall, ...]

    @classmethod
    def of(cls, waterfalls: Sequence[Waterfall]) -> "Timeline":
        starts = [each.start for each in waterfalls]
        ends = [each.start + each.span for each in waterfalls]
        return cls(min(starts, default=0), max(ends, default=1), tuple(waterfalls))

    def ticks(self) -> list[tuple[float, str]]:
        """Round instants of local time, each with its label."""
        step = round_step(self.end - self.start, 6)
        shape = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21600 else "%a %H:%M"
        zone = time.localtime(self.start).tm_gmtoff
        first = int(self.start + zone) // step * step + step - zone
        instants = range(first, int(self.end) + 1, step)
        return [(at, time.strftime(shape, time.localtime(at))) for at in instants]


class TaskEvidence(NamedTuple):
    """How the blamed task did in one run."""

    caption: str
    waterfall: Waterfall
    bar: Bar

    @property
    def finding(self) -> str:
        """`unit failed after 40s`."""
        task, length = one_line(self.bar.name), durations.elapsed(self.bar.secs or 0)
        if self.bar.state == "replayed":
            return f"{task} had passed on the same files"
        if self.bar.state == "passed":
            return f"{task} passed in {length}"
        how = "timed out" if self.waterfall.run.how == "timeout" else "failed"
        return f"{task} {how} after {length}"


class SubmissionHistory(NamedTuple):
    timeline: Timeline
    """Oldest first, including the control run, which ran without it."""
    left_out: int
    """Earlier runs, beyond the most that a timeline holds."""
    deciding: Waterfall | None
    evidence: tuple[TaskEvidence, ...]


def recent(
    db: Database, archive: RunArchive, live: Sequence[Waterfall], period: float | None
) -> Timeline:
    """Newest first. With no period, the latest burst of work, however long ago it was."""
    found = runs.ended_since(db, db.now() - period if period else 0, MAX_RUNS)
    ended = [run for run in found if run.started]
    if period is None:
        ended = _since_last_gap(ended, [waterfall.run for waterfall in live], db.now())
    waterfalls = [*live, *map(archive.of, ended)]
    return Timeline.of(sorted(waterfalls, key=lambda waterfall: -waterfall.run.id))


def of_submission(
    db: Database, archive: RunArchive, live: Sequence[Waterfall], submission: Submission
) -> SubmissionHistory:
    failure, by_id = submission.failure, {each.run.id: each for each in live}
    with db.reading():
        containing = [run for run in runs.holding(db, [submission.number]) if run.started]
        deciding = lookup.deciding_run(db, submission)
        control = runs.get(db, failure.control) if failure and failure.control else None
    shown = {run.id: run for run in (*containing[-MAX_RUNS:], deciding, control) if run}
    waterfalls = {id: by_id.get(id) or archive.of(shown[id]) for id in sorted(shown)}
    decisive = [waterfalls[run.id] for run in (deciding, control) if run]
    return SubmissionHistory(
        Timeline.of(list(waterfalls.values())),
        len({run.id for run in containing} - shown.keys()),
        waterfalls[deciding.id] if deciding else None,
        _evidence(submission, failure, decisive) if failure and not failure.parent else (),
    )


def _evidence(
    submission: Submission, failure: Failure, waterfalls: list[Waterfall]
) -> tuple[TaskEvidence, ...]:
    name = "this branch" if submission.is_check else f"#{submission.number}"
    evidence = []
    for waterfall in waterfalls:
        bars = {bar.name: bar for bar in waterfall.bars}
        bar = bars.get(failure.task or "")
        if bar is None and failure.task == SETUP and waterfall.bars:
            bar = Bar(SETUP, "passed", secs=0.0)  # it was too brief to get a bar
        if bar and bar.state != "unfinished":
            side = "With" if submission.number in waterfall.run.members else "Without"
            evidence.append(TaskEvidence(f"{side} {name}", waterfall, bar))
    return tuple(sorted(evidence, key=lambda each: each.caption.startswith("Without")))


def round_step(span: float, most: int) -> int:
    """The shortest round length of time that covers `span` in `most` steps."""
    days = int(span / most / 86400) + 1
    return next((step for step in _STEPS if step * most >= span), days * 86400)


def _since_last_gap(ended: list[Run], live: list[Run], now: float) -> list[Run]:
    """Stop at an idle gap longer than the work after it, which would fill most of the axis."""
    latest = now if live or not ended else ended[0].ended or now
    earliest = min((run.started or now for run in live), default=latest)
    for index, run in enumerate(ended):
        if earliest - (run.ended or now) > max(_MIN_GAP, latest - earliest):
            return ended[:index]
        earliest = min(earliest, run.started or now)
    return ended
