"""Writes down a job's plan and results, as long as they can be trusted."""

import time
from collections.abc import Callable, Sequence
from typing import Literal

from sluice.config.policy import SETUP
from sluice.executors.folder import PLAN, RunFolder
from sluice.executors.local import completion
from sluice.executors.local.job_monitor import JobMonitor
from sluice.model.results import TaskResult
from sluice.runners import output
from sluice.runners.protocol import NoVerdict, Plan, plan_to_json
from sluice.system.driver_wakeup import wake_driver


class Recorder:
    def __init__(
        self, folder: RunFolder, common_dir: str, watch: JobMonitor, age: Callable[[], float]
    ) -> None:
        self._folder, self._common_dir, self._watch, self._age = folder, common_dir, watch, age
        self.results: dict[str, TaskResult] = {}
        self.is_intact: Callable[[], bool] = lambda: True
        """Whether the checkout is still the one that was made for the run."""

    @property
    def is_decided(self) -> bool:
        return completion.is_decided(self._watch.plan, list(self.results.values()))

    @property
    def has_failed(self) -> bool:
        return any(result.state == "failed" for result in self.results.values())

    def could_be_going(self) -> list[str]:
        return completion.still_going(self._watch.plan, list(self.results.values()), {})

    def output_of(self, task: str) -> str:
        return output.tail(self._watch.plan, self._folder.log, task)

    def say(self, message: str) -> None:
        """Raises NoVerdict once the run has been told to stop."""
        self._watch.require_running()
        self._folder.say(message)

    def of_setup(
        self, state: Literal["passed", "failed"], exit_code: int | None = None
    ) -> TaskResult:
        secs = self._age()
        return TaskResult(SETUP, state, time.time() - secs, secs, exit_code)

    def begin(self, plan: Plan) -> None:
        self._folder.save(PLAN, plan_to_json(plan))
        self._watch.plan = plan
        setup = self.of_setup("passed")
        self.add(
            setup, *(TaskResult(t.name, "replayed", setup.ended) for t in plan.tasks if t.replayed)
        )

    def fail(self, result: TaskResult, notes: Sequence[str]) -> None:
        self.require_intact()
        if full := self._watch.shortage():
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
        with self._watch.recording(passed_ago):
            for result in results:
                # The wall clock may have jumped since the task began, and the run's age cannot.
                ago = max(time.time() - result.started, result.secs)
                self._folder.add_result(result._replace(started=self._age() - ago))
                self.results[result.task] = result
        wake_driver(self._common_dir, start=False)
