"""The wording of every text view. An agent must be able to act on it with no other context."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sluice.model import durations
from sluice.model.records import ConflictReport, Submission
from sluice.model.runs import Worker
from sluice.model.text import listing, one_line
from sluice.views import failures, steps
from sluice.views.estimates import Estimate
from sluice.views.reader import RunView, SubmissionView, TargetView

if TYPE_CHECKING:
    from sluice.views.progress import Progress


def joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def numbers(submissions: Iterable[int], most: int = 6) -> str:
    return listing([f"#{number}" for number in submissions], most)


def label(submission: Submission) -> str:
    name = "check of" if submission.is_check else f"#{submission.number}"
    return f"{name} {one_line(submission.branch)}"


def progress_line(run_view: RunView) -> str:
    """`7/12 tasks · running sluice:e2e 25m03s, site:prose 40s · 26m10s of 45m`."""
    run, progress = run_view.run, run_view.progress
    clock = f"{durations.elapsed(run_view.age)} of {durations.limit(run.timeout)}"
    hang = hang_phrase(run_view)
    if progress is None:
        return joined(run_view.run_dir and "setting up", hang, clock)
    count = f"{sum(task.finished for task in progress.tasks)}/{len(progress.tasks)} tasks"
    return joined(count, _tasks(progress, "running"), _tasks(progress, "started"), hang, clock)


def hang_phrase(run_view: RunView) -> str | None:
    hang = run_view.run.hang
    return f"{one_line(hang.task)} is probably hung" if hang else None


def _tasks(progress: "Progress", state: str) -> str | None:
    now = progress.seen
    tasks = [task for task in progress.tasks if task.state == state]
    tasks.sort(key=lambda task: task.started or float("inf"))
    named = [
        one_line(task.name) + (f" {durations.elapsed(now - task.started)}" if task.started else "")
        for task in tasks
    ]
    return f"{state} {listing(named)}" if named else None


def time_left(estimate: Estimate) -> str | None:
    if estimate.overdue:
        return "longer than usual"
    if estimate.left is None:
        return None
    left = estimate.left + 30 if estimate.left >= 60 else max(1, round(estimate.left))
    return f"about {durations.rough(left)} left"


def state_phrase(view: SubmissionView) -> str:
    """`testing with #5, #6`, `queued, 2 ahead`, `failed unit`."""
    submission, run_view = view.submission, view.run_view
    if submission.ended is not None:
        return outcome_phrase(submission)
    if run_view:
        others = [n for n in run_view.submissions if n != submission.number]
        together = f" with {numbers(others)}" if others else ""
        return f"testing{together}{_where(run_view)}"
    if submission.state == "waiting":
        return f"waiting on {numbers(submission.parents)}"
    state = submission.shown_state
    return f"{state}, {view.ahead} ahead" if view.ahead else state


def outcome_phrase(submission: Submission) -> str:
    failure, conflict = submission.failure, submission.conflict
    target = one_line(submission.target)
    if submission.landed_as:
        if submission.landed_on is None:
            return f"nothing to land: {target} has it already"
        return f"landed on {target} as {submission.landed_as[:10]}"
    if conflict:
        return f"conflict with {numbers(conflict.others) or target} in {_paths(conflict, 2)}"
    if failure:
        return failures.phrase(submission, failure)
    return f"passed on {target}" if submission.state == "passed" else submission.shown_state


def headline(view: SubmissionView) -> str:
    """`#7 fix-login · testing with #5, #6 · about 4m left`."""
    submission = view.submission
    timing = time_left(view.estimate)
    if submission.ended is not None:
        timing = f"took {durations.elapsed(submission.ended - submission.submitted)}"
    return joined(label(submission), state_phrase(view), timing)


def reason(view: SubmissionView) -> str | None:
    """Why it waits, or is being tested again."""
    why, run_view = view.submission.why, view.run_view
    if view.stall:
        why = f"stalled: {view.stall.message}"
    elif view.held:
        why = None
    elif not why and run_view and run_view.run.hang:
        why = "the run goes on until it ends or times out"
    return one_line(joined(view.held, why, view.note)) or None


def report(view: SubmissionView) -> list[str]:
    """The full text about one submission."""
    submission = view.submission
    lines = [headline(view)]
    if view.run_view:
        lines.append(progress_line(view.run_view))
    if why := reason(view):
        lines.append(why)
    if view.moved_to:
        lines.append(
            f"{one_line(submission.branch)} has moved on to {view.moved_to[:10]} since it was"
            f" submitted; this is about {submission.commit[:10]}."
        )
    if submission.failure:
        lines += failures.report(submission, submission.failure)
    if clashes := steps.clashes(submission):
        lines += [*clashes, "Rename this branch's with `git mv`, commit, and try again."]
    elif submission.conflict:
        lines.append(f"It does not merge onto {one_line(submission.target)}. The conflicts are in:")
        lines += [f"  {_paths(submission.conflict, 30)}", "Merge, resolve them, and try again."]
    return lines + [f"next: {one_line(step)}" for step in steps_for(view)]


def steps_for(view: SubmissionView) -> list[str]:
    """A stall's remedy is for an operator, and `doctor` gives it."""
    if view.stall:
        return ["sluice doctor"]
    return steps.after(view.submission) if view.steps is None else list(view.steps)


def target_report(target_view: TargetView) -> list[str]:
    target = target_view.target
    paused = "paused" if target.paused else None
    lines = [
        joined(one_line(target.name), (target.tip or "")[:10], queue_size(target_view), paused)
    ]
    if target.hold and target_view.queue:
        lines.append(f"  held: {one_line(target.hold)}")
    if target_view.stall:
        lines += [f"  stalled: {one_line(target_view.stall.message)}", "  next: sluice doctor"]
    lines += [f"  {remark}" for remark in remarks(target_view)]
    for view in target_view.live:
        lines.append(f"  {headline(view)}")
        if view.submission.why:
            lines.append(f"    {one_line(view.submission.why)}")
        if view.submission.is_check and view.run_view:
            lines.append(f"    {progress_line(view.run_view)}")
    for run_view in target_view.run_views:
        title = joined(run_phrase(run_view), time_left(run_view.estimate))
        lines += [f"  {title}", f"    {progress_line(run_view)}"]
    for submission in target_view.outcomes:
        age = ago(submission.ended or 0, target_view.now)
        lines.append(f"  {joined(label(submission), outcome_phrase(submission), age)}")
    return lines


def remarks(target_view: TargetView) -> list[str]:
    """What slows a target down, when nobody needs to act."""
    serial = serial_phrase(target_view.target.serial) if target_view.target.serial else None
    return [one_line(remark) for remark in (serial, target_view.note) if remark]


def queue_size(target_view: TargetView) -> str:
    return f"{len(target_view.queue)} in the queue" if target_view.queue else "the queue is empty"


def ago(instant: float, now: float) -> str:
    return f"{durations.rough(now - instant)} ago"


def hosts_line(hosts: list[Worker]) -> str:
    return "hosts and their slots: " + ", ".join(f"{one_line(w.host)} {w.slots}" for w in hosts)


def serial_phrase(tasks: Iterable[str]) -> str:
    return f"one at a time, because overlapping runs collide: {listing([*map(one_line, tasks)])}"


def run_phrase(run_view: RunView) -> str:
    verbs = {"gate": "testing", "probe": "probing", "repeat": "repeating", "control": "checking"}
    who = numbers(run_view.submissions) or f"{one_line(run_view.run.target)} by itself"
    return f"{verbs[run_view.run.purpose]} {who}{_where(run_view)}"


def _where(run_view: RunView) -> str:
    return "" if run_view.run_dir else f" on {one_line(run_view.run.host)}"


def _paths(conflict: ConflictReport, most: int) -> str:
    return listing([one_line(path) for path in conflict.paths], most)
