"""Reads a run's log out, whole or for one task, and follows it as it grows."""

import os
from collections.abc import Callable, Iterator

from sluice.config.toml_table import nearest
from sluice.executors.folder import RunFolder
from sluice.model.errors import SluiceError
from sluice.model.graphs import SETUP
from sluice.model.runs import Run
from sluice.runners.output import task_lines
from sluice.runners.protocol import Plan
from sluice.views.reader import QueueReader

_LONGEST_LINE = 64 * 1024


def folder_of(reader: QueueReader, run: Run) -> RunFolder:
    if (run_dir := reader.run_dir(run)) is None:
        raise SluiceError("log-elsewhere", f"that run's log is on {run.host}; ask there")
    if run.ended is not None and not os.path.exists(RunFolder(run_dir).log):
        message = "that run's log has been cleared away; `sluice status` keeps a failure's end"
        raise SluiceError("log-gone", message)
    return RunFolder(run_dir)


def lines(folder: RunFolder, task: str | None, more: Callable[[], bool]) -> Iterator[str]:
    """At the end of what there is, `more` waits a moment and says whether to read again."""
    if task is None:
        return _lines(folder.log, more)
    while (plan := folder.plan()) is None and more():
        pass
    if task == SETUP or (plan := plan or folder.plan()) is None:
        return _lines(folder.log, lambda: False, plan.log_start if plan else None)
    require_task(plan, task)
    return task_lines(plan, task, _lines(folder.log, more))


def require_task(plan: Plan, task: str) -> None:
    if task not in (names := [planned.name for planned in plan.tasks]):
        hint = f"; the nearest is {nearest(task, names)}" if names else ""
        raise SluiceError("unknown-task", f"that run has no task {task}{hint}")


def _lines(path: str, more: Callable[[], bool], end: int | None = None) -> Iterator[str]:
    while not os.path.exists(path):
        if not more():
            return
    with open(path, "rb") as log:
        line, growing = b"", True
        while end is None or log.tell() < end:
            line += (read := log.readline(_LONGEST_LINE))
            if line.endswith(b"\n") or len(line) >= _LONGEST_LINE or (line and not growing):
                yield line.decode(errors="replace")
                line = b""
            elif not read:
                if not growing:
                    return
                growing = more()
