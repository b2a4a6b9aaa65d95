"""Every text view's words. An agent must be able to act on each with no other context."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sluice.model import durations
from sluice.model.records import ConflictReport, Submission, Worker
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


def progress_line(combination: RunView) -> str:
    """`7/12 tasks · running sluice:e2e 25m03s, site:prose 40s · 26m10s of 45m`."""
    run, progress = combination.run, combination.progress
    clock = f"{durations.elapsed(combination.age)} of {durations.limit(run.timeout)}"
    hang = hang_phrase(combination)
    if progress is None:
        return joined(combination.run_dir and "setting up", hang, clock)
    count = f"{sum(task.finished for task in progress.tasks)}/{len(progress.tasks)} tasks"
    return joined(count, _tasks(progress, "running"), _tasks(progress, "started"), hang, clock)


def hang_phrase(combination: RunView) -> str | None:
    hang = combination.run.hang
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


def state_phrase(standing: SubmissionView) -> str:
    """`testing with #5, #6`, `queued, 2 ahead`, `failed unit`."""
    submission, combination = standing.submission, standing.combination
    if submission.ended is not None:
        return outcome_phrase(submission)
    if combination:
        others = [n for n in combination.submissions if n != submission.number]
        company = f" with {numbers(others)}" if others else ""
        return f"testing{company}{_where(combination)}"
    if submission.state == "waiting":
        return f"waiting on {numbers(submission.parents)}"
    state = submission.shown_state
    return f"{state}, {standing.ahead} ahead" if standing.ahead else state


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


def headline(standing: SubmissionView) -> str:
    """`#7 fix-login · testing with #5, #6 · about 4m left`."""
    submission = standing.submission
    timing = time_left(standing.estimate)
    if submission.ended is not None:
        timing = f"took {durations.elapsed(submission.ended - submission.submitted)}"
    return joined(label(submission), state_phrase(standing), timing)


def reason(standing: SubmissionView) -> str | None:
    """Why it waits, or is being tested again."""
    why, combination = standing.submission.why, standing.combination
    if standing.stall:
        why = f"stalled: {standing.stall.message}"
    elif standing.held:
        why = None
    elif not why and combination and combination.run.hang:
        why = "the run goes on until it ends or times out"
    return one_line(joined(standing.held, why, standing.note)) or None


def report(standing: SubmissionView) -> list[str]:
    """All that there is to say of one submission."""
    submission = standing.submission
    lines = [headline(standing)]
    if standing.combination:
        lines.append(progress_line(standing.combination))
    if why := reason(standing):
        lines.append(why)
    if standing.moved_to:
        lines.append(
            f"{one_line(submission.branch)} has moved on to {standing.moved_to[:10]} since it was"
            f" submitted; this is about {submission.commit[:10]}."
        )
    if submission.failure:
        lines += failures.report(submission, submission.failure)
    if clashes := steps.clashes(submission):
        lines += [*clashes, "Rename this branch's with `git mv`, commit, and try again."]
    elif submission.conflict:
        lines.append(f"It does not merge onto {one_line(submission.target)}. The conflicts are in:")
        lines += [f"  {_paths(submission.conflict, 30)}", "Merge, resolve them, and try again."]
    return lines + [f"next: {one_line(step)}" for step in steps_for(standing)]


def steps_for(standing: SubmissionView) -> list[str]:
    """A stall's remedy is for an operator, and `doctor` gives it."""
    if standing.stall:
        return ["sluice doctor"]
    return next_steps(standing.submission) if standing.steps is None else list(standing.steps)


def next_steps(submission: Submission) -> list[str]:
    """For a reader who may be in any worktree."""
    return steps.after(submission, None)


def branch_report(branch: TargetView) -> list[str]:
    target = branch.target
    paused = "paused" if target.paused else None
    lines = [joined(one_line(target.name), (target.tip or "")[:10], queue_size(branch), paused)]
    if target.hold and branch.queue:
        lines.append(f"  held: {one_line(target.hold)}")
    if branch.stall:
        lines += [f"  stalled: {one_line(branch.stall.message)}", "  next: sluice doctor"]
    lines += [f"  {remark}" for remark in remarks(branch)]
    for standing in branch.queue + branch.checks:
        lines.append(f"  {headline(standing)}")
        if standing.submission.why:
            lines.append(f"    {one_line(standing.submission.why)}")
        if standing.submission.is_check and standing.combination:
            lines.append(f"    {progress_line(standing.combination)}")
    for combination in branch.combinations:
        title = joined(combination_phrase(combination), time_left(combination.estimate))
        lines += [f"  {title}", f"    {progress_line(combination)}"]
    for submission in branch.outcomes:
        age = ago(submission.ended or 0, branch.now)
        lines.append(f"  {joined(label(submission), outcome_phrase(submission), age)}")
    return lines


def remarks(branch: TargetView) -> list[str]:
    """What slows a target down and needs nobody to act."""
    serial = serial_phrase(branch.target.serial) if branch.target.serial else None
    return [one_line(remark) for remark in (serial, branch.note) if remark]


def queue_size(branch: TargetView) -> str:
    return f"{len(branch.queue)} in the queue" if branch.queue else "the queue is empty"


def ago(instant: float, now: float) -> str:
    return f"{durations.rough(now - instant)} ago"


def hosts_line(hosts: list[Worker]) -> str:
    return "hosts and their slots: " + ", ".join(f"{one_line(w.host)} {w.slots}" for w in hosts)


def serial_phrase(tasks: Iterable[str]) -> str:
    return f"one at a time, because overlapping runs collide: {listing([*map(one_line, tasks)])}"


def combination_phrase(combination: RunView) -> str:
    verbs = {"gate": "testing", "probe": "probing", "repeat": "repeating", "control": "checking"}
    who = numbers(combination.submissions) or f"{one_line(combination.run.target)} by itself"
    return f"{verbs[combination.run.purpose]} {who}{_where(combination)}"


def _where(combination: RunView) -> str:
    return "" if combination.run_dir else f" on {one_line(combination.run.host)}"


def _paths(conflict: ConflictReport, most: int) -> str:
    return listing([one_line(path) for path in conflict.paths], most)
