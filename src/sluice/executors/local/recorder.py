"""Records a job's plan and results, as long as they can be trusted, and tells what is left."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from sluice.executors.folder import PLAN, RunFolder
from sluice.executors.local.job_monitor import JobMonitor
from sluice.model.graphs import SETUP
from sluice.model.results import TaskResult
from sluice.runners import output
from sluice.runners.protocol import Mark, NoVerdict, Plan, plan_to_json
from sluice.system.driver_wakeup import wake_driver


class Recorder:
    def __init__(
        self, folder: RunFolder, common_dir: str, monitor: JobMonitor, age: Callable[[], float]
    ) -> None:
        self._folder, self._common_dir = folder, common_dir
        self._monitor, self._age = monitor, age
        self.results: dict[str, TaskResult] = {}
        self.is_intact: Callable[[], bool] = lambda: True
        """Whether the checkout is still the one that was made for the run."""

    @property
    def is_decided(self) -> bool:
        return is_decided(self._monitor.plan, list(self.results.values()))

    @property
    def has_failed(self) -> bool:
        return any(result.state == "failed" for result in self.results.values())

    def maybe_running(self) -> list[str]:
        return still_running(self._monitor.plan, list(self.results.values()), {})

    def output_of(self, task: str) -> str:
        return output.tail(self._monitor.plan, self._folder.log, task)

    def say(self, message: str) -> None:
        """Raises NoVerdict once the run has been told to stop."""
        self._monitor.require_running()
        self._folder.say(message)

    def setup_result(
        self, state: Literal["passed", "failed"], exit_code: int | None = None
    ) -> TaskResult:
        secs = self._age()
        return TaskResult(SETUP, state, time.time() - secs, secs, exit_code)

    def save_plan(self, plan: Plan) -> None:
        self._folder.save(PLAN, plan_to_json(plan))
        self._monitor.plan = plan
        setup = self.setup_result("passed")
        self.add(
            setup, *(TaskResult(t.name, "replayed", setup.ended) for t in plan.tasks if t.replayed)
        )

    def fail(self, result: TaskResult, notes: Sequence[str]) -> None:
        self.require_intact()
        if full := self._monitor.shortage():
            raise NoVerdict(full)
        for note in notes:
            self.say(note)
        self._write([result._replace(state="failed", output="\n".join(notes))], None)

    def add(self, *passes: TaskResult) -> None:
        """A task that is run again, for one that needs it, keeps its first result."""
        self.require_intact()
        if new := [result for result in passes if result.task not in self.results]:
            self._write(new, max(0.0, time.time() - new[-1].ended))

    def require_intact(self) -> None:
        if not self.is_intact():
            raise NoVerdict("the checkout was removed during the run")

    def _write(self, results: list[TaskResult], passed_ago: float | None) -> None:
        with self._monitor.recording(passed_ago):
            for result in results:
                # The wall clock may have jumped since the task began, and the run's age cannot.
                ago = max(time.time() - result.started, result.secs)
                self._folder.add_result(result._replace(started=self._age() - ago))
                self.results[result.task] = result
        wake_driver(self._common_dir, start=False)


def is_decided(plan: Plan | None, results: Sequence[TaskResult]) -> bool:
    """A task has failed, or there is a positive result for every one."""
    if any(result.state == "failed" for result in results):
        return True
    known = {result.task for result in results}
    return plan is not None and known >= {SETUP, *(task.name for task in plan.tasks)}


def still_running(
    plan: Plan | None, results: Sequence[TaskResult], marks: Mapping[str, Mark]
) -> list[str]:
    """The tasks that a timeout fails, in a run that is not decided. There is at least one."""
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
    running = [task for task in left if states.get(task.name) in ("running", "started")]
    ready = [task for task in left if done.issuperset(task.needs + task.after)]
    return [task.name for task in running or ready or unfinished]


def earliest_start(plan: Plan | None, name: str, ends: Mapping[str, float]) -> float:
    """When a task that left no report could have begun, from the `ends` of those that did."""
    waits = [task.needs + task.after for task in plan.tasks if task.name == name] if plan else []
    return max(ends.get(other, 0.0) for names in ([SETUP], *waits) for other in names)
