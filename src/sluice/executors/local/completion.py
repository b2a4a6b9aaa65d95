"""What a run's results amount to. Pure."""

from collections.abc import Mapping, Sequence

from sluice.config.policy import SETUP
from sluice.model.results import TaskResult
from sluice.runners.protocol import Mark, Plan


def is_decided(plan: Plan | None, results: Sequence[TaskResult]) -> bool:
    """A task has failed, or there is a positive result for every one."""
    if any(result.state == "failed" for result in results):
        return True
    known = {result.task for result in results}
    return plan is not None and known >= {SETUP, *(task.name for task in plan.tasks)}


def still_going(
    plan: Plan | None, results: Sequence[TaskResult], marks: Mapping[str, Mark]
) -> list[str]:
    """The tasks that answer for an undecided run's timeout. There is always at least one."""
    known = {result.task for result in results}
    if plan is None or SETUP not in known:
        return [SETUP]
    unfinished = [task for task in plan.tasks if task.name not in known]
    states = {name: mark.state for name, mark in marks.items()}
    done = known | {name for name, state in states.items() if state in ("passed", "replayed")}
    # Where the log shows only starts, a task is over once one that waits for it has begun.
    for task in plan.tasks:
        if states.get(task.name, "waiting") != "waiting":
            done.update(task.needs + task.after)
    left = [task for task in unfinished if task.name not in done]
    going = [task for task in left if states.get(task.name) in ("running", "started")]
    ready = [task for task in left if done.issuperset(task.needs + task.after)]
    return [task.name for task in going or ready or unfinished]


def earliest_start(plan: Plan | None, name: str, ends: Mapping[str, float]) -> float:
    """When a task that left no report could have begun, from the `ends` of those that did."""
    waits = [task.needs + task.after for task in plan.tasks if task.name == name] if plan else []
    return max(ends.get(other, 0.0) for names in ([SETUP], *waits) for other in names)
