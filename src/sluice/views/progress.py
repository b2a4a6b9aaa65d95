"""How far a run on this host has got, read from its folder."""

import os
import time
from typing import Literal, NamedTuple

from sluice.executors import log_times
from sluice.executors.folder import ENDING, RunFolder
from sluice.executors.local import alive
from sluice.model.results import TaskResult
from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import Mark, Plan, TaskState

_WAITING = Mark("waiting")
_HANDOVER_SECS = 2.0
"""Time for a driver to launch a run that it has stored, or to collect one that has finished."""


class TaskProgress(NamedTuple):
    name: str
    state: TaskState | Literal["started", "ended", "absent"]
    """`started` and `ended` are all that some runners report before the run is over."""
    started: float | None

    @property
    def finished(self) -> bool:
        return self.state not in ("waiting", "running", "started")


class Progress(NamedTuple):
    plan: Plan
    tasks: tuple[TaskProgress, ...]
    seen: float
    """When it was read, by this host's clock. A shared store's may differ."""
    results: tuple[TaskResult, ...] = ()
    """Those reported so far, set-up's too."""


class ProgressReader:
    """Keeps its place in one run's log, so that each call reads only what is new."""

    def __init__(self, run_dir: str) -> None:
        self.folder = RunFolder(run_dir)
        self._plan: Plan | None = None
        self._cursor = LogCursor()

    def read(self) -> Progress | None:
        """None until the run has its plan."""
        plan = self._plan = self._plan or self.folder.plan()
        if plan is None:
            return None
        furthest = max(self._cursor, self.folder.log_cursor(), key=lambda mark: mark.offset)
        self._cursor = advance(plan, self.folder.log, furthest)
        marks = {task.name: self._cursor.marks.get(task.name, _WAITING) for task in plan.tasks}
        offsets = {name: m.start_end for name, m in marks.items() if m.start_end is not None}
        times = log_times.times_at(self.folder.path, list(offsets.values()))
        started = {name: times.get(offset) for name, offset in offsets.items()}
        results = tuple(self.folder.results())
        reported = {result.task: result.state for result in results}
        tasks = (
            TaskProgress(name, reported.get(name, mark.state), started.get(name))
            for name, mark in marks.items()
        )
        return Progress(plan, tuple(tasks), time.time(), results)


def has_stopped(run_dir: str, age: float) -> bool:
    """Whether the processes of a run that started `age` seconds ago are gone."""
    try:
        if not alive.is_claimed(run_dir):
            return abs(age) > _HANDOVER_SECS
        return not (alive.is_alive(run_dir) or _has_just_finished(RunFolder(run_dir)))
    except OSError:
        return True  # an unreadable folder gives no sign of life


def _has_just_finished(folder: RunFolder) -> bool:
    """Without this, every submission would read `queued` for an instant before its outcome."""
    if (ending := folder.ending()) is None or ending.how != "finished":
        return False
    return abs(time.time() - os.path.getmtime(folder.file(ENDING))) < _HANDOVER_SECS
