"""Time left, from the lengths that runs have reported. With no history there is none."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sluice.model import forecast
from sluice.model.records import Submission, Target
from sluice.model.runs import Run

if TYPE_CHECKING:
    from sluice.views.progress import Progress

Lengths = Mapping[str, Sequence[float]]
_GRACE = 1.0  # starts are only known to the second


class Estimate(NamedTuple):
    left: float | None = None
    overdue: bool = False


def of_run(run: Run, progress: "Progress | None", lengths: Lengths, now: float) -> Estimate:
    if run.hang:
        return Estimate(overdue=True)
    age = now - (run.started or now)
    if progress is None:
        return Estimate() if run.length is None else countdown([run.length], age)
    waiting, running = {}, {}
    unknown = False
    place = {name: index for index, name in enumerate(run.tasks or ())}
    for task in sorted(progress.tasks, key=lambda task: place.get(task.name, 0)):
        if task.finished:
            continue
        if (usual := forecast.usual(past := lengths.get(task.name, ()))) is None:
            unknown = True
        elif task.state == "waiting":
            waiting[task.name] = usual
        else:
            estimate = countdown(past, progress.seen - (task.started or progress.seen))
            # A task that is only known to have started has more likely ended than overrun.
            if estimate.overdue and task.state == "running":
                return estimate
            running[task.name] = estimate.left or 0.0
    if unknown:
        return Estimate()
    before = {task.name: task.needs + task.after for task in progress.plan.tasks}
    left = forecast.makespan(waiting, running, before, progress.plan.jobs)
    if not left and any(task.state == "started" for task in progress.tasks):
        return Estimate(overdue=True)
    return Estimate(left)


def of_waiting(
    submission: Submission, untested_ahead: int, target: Target, running: Sequence[Estimate]
) -> Estimate:
    """When a submission that no run could land yet will land, if it and those ahead all pass."""
    if submission.length is None or not target.slots:
        return Estimate()
    waves, slot = divmod(untested_ahead // target.batch + len(running), target.slots)
    if not waves:
        return Estimate(submission.length)
    ends = sorted(estimate.left for estimate in running if estimate.left is not None)
    if len(ends) < len(running):
        return Estimate()
    slot_free = ends[slot] if slot < len(ends) else submission.length
    return Estimate(slot_free + waves * submission.length)


def countdown(lengths: Sequence[float], elapsed: float) -> Estimate:
    left = forecast.remaining(lengths, elapsed)
    if left is None and elapsed > max(lengths) + _GRACE:
        return Estimate(overdue=True)
    return Estimate(left or 0.0)
