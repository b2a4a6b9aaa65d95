"""`driver.log`: a line for each decision with its evidence, and for each fault."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from sluice.decide.model import Blame, Flaked, Land, Lesson, PassedTogether, SetHang, Strike
from sluice.git.repository import Repository
from sluice.model.durations import rfc3339
from sluice.model.results import TaskResult
from sluice.model.runs import Run
from sluice.model.text import listing, one_line, plain

_MOST_BYTES = 1 << 20
_PURPOSES = {
    "gate": "to see whether it passes",
    "probe": "to find the one that broke it",
    "repeat": "to see whether it fails again",
    "control": "to see whether it fails without any submission",
}


def write(repo: Repository, message: str) -> None:
    path = os.path.join(repo.state_dir, "driver.log")
    with suppress(OSError):  # a full disk must not stop the queue
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{rfc3339(time.time())} {plain(message)}\n")
        if os.path.getsize(path) > _MOST_BYTES:
            os.replace(path, f"{path}.old")


def name(number: int) -> str:
    return f"#{number}" if number > 0 else f"check {-number}"


def start(run: Run) -> str:
    tasks = "the runner's tasks" if run.tasks is None else listing(list(run.tasks), 6)
    how = " under the new policy" * run.trial + ", alone" * run.alone
    return (
        f"start run {run.id} on {run.host}: {tasks} of {_tree(run)}{how}, {_PURPOSES[run.purpose]}"
    )


def failure(run: Run, result: TaskResult) -> str:
    how = "timed out" if result.timed_out else "failed"
    return f"{one_line(result.task)} {how} in run {run.id} of {_tree(run)}"


def cancellation(run: Run, reason: str) -> str:
    return f"cancel run {run.id} of {_tree(run)}: {reason}"


def landing(land: Land, commit: str, run: int | None) -> str:
    proof = "no task reads what changed" if run is None else f"every task has passed, by run {run}"
    return f"land {_names(land.members)} as {commit[:10]}: {proof}"


def blame(action: Blame) -> str:
    failure, control = action.failure, action.control
    said = f"{failure.task} failed {action.failures} of {action.tries} times with it"
    said += f", as in run {failure.run.id}"
    if control:
        how = "passed" if control.passed else "failed"
        said += f", and {control.task} {how} without it in run {control.run.id}"
    return f"fail {name(action.number)}, with the cause `{action.cause}`: {said}"


def lesson(learnt: Lesson) -> str:
    match learnt:
        case Flaked(failure, collided):
            kind = "a flake or a collision" if collided else "a flake"
            return f"count {failure.task} in run {failure.run.id} as {kind}: its tree has passed"
        case PassedTogether(_, task, is_safe):
            what = "take {} for safe to overlap" if is_safe else "forget the collisions of {}"
            return f"{what.format(task)}: two runs of it have passed side by side"
        case Strike(number, task, _, failures):
            return f"count failures of {task} against the diff of {name(number)}: {failures} so far"
        case SetHang(run, hang):
            if hang is None:
                return f"take run {run} for hung no longer: the task has ended"
            return f"free the slot of run {run}: {hang.task} has far outlasted its usual length"


def _tree(run: Run) -> str:
    return f"{_names(run.members) or 'the tip'} on {run.base[:10]}"


def _names(numbers: Iterable[int]) -> str:
    return listing([name(number) for number in numbers], 8)
