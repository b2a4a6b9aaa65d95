"""How far a run on this host has got, read from its folder."""

import time
from typing import Literal, NamedTuple

from sluice.executors import log_times
from sluice.executors.folder import RunFolder
from sluice.model.results import TaskResult
from sluice.runners.progress import LogCursor, advance
from sluice.runners.protocol import Mark, Plan, TaskState

_WAITING = Mark("waiting")


class TaskProgress(NamedTuple):
    name: str
    state: TaskState | Literal["started", "ended", "absent"]
    """`started` and `ended` are all that some runners tell before the run is over."""
    started: float | None

    @property
    def finished(self) -> bool:
        return self.state not in ("waiting", "running", "started")


class Progress(NamedTuple):
    plan: Plan
    tasks: tuple[TaskProgress, ...]
    seen: float
    """When it was read, by the clock of the notes. A shared store's may differ."""
    results: tuple[TaskResult, ...] = ()
    """Those reported so far, set-up's too."""


class Follower:
    """Keeps its place in one run's log, so that each look reads only what is new."""

    def __init__(self, run_dir: str) -> None:
        self.folder = RunFolder(run_dir)
        self._plan: Plan | None = None
        self._bookmark = LogCursor()

    def look(self) -> Progress | None:
        """None until the run has its plan."""
        plan = self._plan = self._plan or self.folder.plan()
        if plan is None:
            return None
        furthest = max(self._bookmark, self.folder.bookmark(), key=lambda mark: mark.offset)
        self._bookmark = advance(plan, self.folder.log, furthest)
        marks = {task.name: self._bookmark.marks.get(task.name, _WAITING) for task in plan.tasks}
        offsets = [mark.start_end for mark in marks.values() if mark.start_end is not None]
        times = log_times.times_at(self.folder.path, offsets)
        results = tuple(self.folder.results())
        reported = {result.task: result.state for result in results}
        tasks = (
            TaskProgress(name, reported.get(name, mark.state), times.get(mark.start_end or -1))
            for name, mark in marks.items()
        )
        return Progress(plan, tuple(tasks), time.time(), results)
