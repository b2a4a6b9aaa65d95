"""The JSON that scripts read. Within a schema's version, fields are only ever added."""

from sluice.model.durations import rfc3339
from sluice.model.runs import Worker
from sluice.views import wording
from sluice.views.estimates import Estimate
from sluice.views.reader import RunView, SubmissionView, TargetView

Document = dict[str, object]


def submission(view: SubmissionView) -> Document:
    s = view.submission
    conflict = s.conflict and {"paths": s.conflict.paths, "with": s.conflict.others}
    failure = s.failure and s.failure._asdict()
    stall = view.stall.message if view.stall else None
    return {
        "schema": "sluice/check@1" if s.is_check else "sluice/submission@1",
        "number": None if s.is_check else s.number,
        "branch": s.branch,
        "commit": s.commit,
        "target": s.target,
        "state": s.shown_state,
        "why": view.held or stall or s.why,
        "stalled": stall,
        "note": view.note,
        "left_secs": _left(view.estimate),
        "after": s.after,
        "stacked_on": s.parents,
        "moved_to": view.moved_to,
        "agent": s.agent,
        "submitted": rfc3339(s.submitted),
        "ended": _time(s.ended),
        "landed_as": s.landed_as,
        "failure": failure,
        "conflict": conflict,
        "next": wording.steps_for(view),
    }


def target(target_view: TargetView) -> Document:
    return {"schema": "sluice/branch@1", **_queue(target_view)}


def overview(target_views: list[TargetView], hosts: list[Worker]) -> Document:
    branches = [
        {
            **_queue(target_view),
            "combinations": [_run(each) for each in target_view.run_views],
            "outcomes": [submission(SubmissionView(each)) for each in target_view.outcomes],
        }
        for target_view in target_views
    ]
    slots = [{"name": worker.host, "slots": worker.slots} for worker in hosts]
    return {"schema": "sluice/overview@1", "branches": branches, "hosts": slots}


def _run(view: RunView) -> Document:
    progress = view.progress and {
        "schema": "sluice/progress@1",
        "tasks": [
            {"name": task.name, "state": task.state, "started": _time(task.started)}
            for task in view.progress.tasks
        ],
    }
    return {
        "submissions": view.submissions,
        "commit": view.run.commit,
        "purpose": view.run.purpose,
        "host": view.run.host,
        "started": _time(view.run.started),
        "timeout_secs": int(view.run.timeout),
        "left_secs": _left(view.estimate),
        "overdue": view.estimate.overdue,
        "hung": view.run.hang.task if view.run.hang else None,
        "run_dir": view.run_dir,
        "progress": progress,
    }


def _queue(target_view: TargetView) -> Document:
    return {
        "branch": target_view.target.name,
        "tip": target_view.target.tip,
        "paused": target_view.target.paused,
        "held": target_view.target.hold if target_view.queue else None,
        "stalled": target_view.stall.message if target_view.stall else None,
        "note": target_view.note,
        "one_at_a_time": target_view.target.serial,
        "queue": [submission(view) for view in target_view.queue],
    }


def _time(instant: float | None) -> str | None:
    return None if instant is None else rfc3339(instant)


def _left(estimate: Estimate) -> int | None:
    return None if estimate.left is None else round(estimate.left)
