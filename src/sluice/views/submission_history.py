"""One submission from end to end: the runs that it was in, and the evidence for its blame."""

from collections.abc import Sequence
from typing import NamedTuple

from sluice.config import policy
from sluice.model import durations
from sluice.model.records import Failure, Submission
from sluice.model.text import one_line
from sluice.store import runs
from sluice.store.database import Database
from sluice.views import lookup
from sluice.views.timeline import MOST_RUNS, Timeline
from sluice.views.waterfall import Archive, Bar, Waterfall


class TaskEvidence(NamedTuple):
    """How the task in question fared in one run."""

    caption: str
    fall: Waterfall
    bar: Bar

    @property
    def finding(self) -> str:
        """`unit failed after 40s`."""
        task, length = one_line(self.bar.name), durations.elapsed(self.bar.secs or 0)
        if self.bar.state == "replayed":
            return f"{task} had passed on the same files"
        if self.bar.state == "passed":
            return f"{task} passed in {length}"
        how = "timed out" if self.fall.run.how == "timeout" else "failed"
        return f"{task} {how} after {length}"


class SubmissionHistory(NamedTuple):
    timeline: Timeline
    """Oldest first, with the control that it was no member of."""
    left_out: int
    """Earlier runs, beyond the most that a timeline holds."""
    deciding: Waterfall | None
    evidence: tuple[TaskEvidence, ...]


def read(
    db: Database, archive: Archive, going: Sequence[Waterfall], submission: Submission
) -> SubmissionHistory:
    failure, live = submission.failure, {fall.run.id: fall for fall in going}
    with db.reading():
        held = [run for run in runs.holding(db, [submission.number]) if run.started]
        deciding = lookup.deciding_run(db, submission)
        control = runs.get(db, failure.control) if failure and failure.control else None
    told = {run.id: run for run in (*held[-MOST_RUNS:], deciding, control) if run}
    falls = {id: live.get(id) or archive.of(told[id]) for id in sorted(told)}
    decisive = [falls[run.id] for run in (deciding, control) if run]
    return SubmissionHistory(
        Timeline.of(list(falls.values())),
        len({run.id for run in held} - told.keys()),
        falls[deciding.id] if deciding else None,
        _evidence(submission, failure, decisive) if failure and not failure.parent else (),
    )


def _evidence(
    submission: Submission, failure: Failure, falls: list[Waterfall]
) -> tuple[TaskEvidence, ...]:
    name = "this branch" if submission.is_check else f"#{submission.number}"
    exhibits = []
    for fall in falls:
        bars = {bar.name: bar for bar in fall.bars}
        bar = bars.get(failure.task or "")
        if bar is None and failure.task == policy.SETUP and fall.bars:
            bar = Bar(policy.SETUP, "passed", secs=0.0)  # too brief to have earned a row
        if bar and bar.state != "unfinished":
            side = "With" if submission.number in fall.run.members else "Without"
            exhibits.append(TaskEvidence(f"{side} {name}", fall, bar))
    return tuple(sorted(exhibits, key=lambda exhibit: exhibit.caption.startswith("Without")))
