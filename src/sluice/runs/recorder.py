"""Writes down a job's plan and outcomes, as long as they can be trusted."""

import time
from collections.abc import Callable, Sequence
from typing import Literal

from sluice.policy import SETUP
from sluice.runners import output
from sluice.runners.protocol import NoVerdict, Plan, TaskResult, plan_to_json
from sluice.runs import record, verdict
from sluice.runs.folder import PLAN, RunFolder
from sluice.runs.model import Outcome
from sluice.runs.wake import wake_driver
from sluice.runs.watch import Watch


class Recorder:
    def __init__(
        self, folder: RunFolder, common_dir: str, watch: Watch, age: Callable[[], float]
    ) -> None:
        self._folder, self._common_dir, self._watch, self._age = folder, common_dir, watch, age
        self.outcomes: dict[str, Outcome] = {}
        self.is_intact: Callable[[], bool] = lambda: True
        """Whether the checkout is still the one that was made for the run."""

    @property
    def is_decided(self) -> bool:
        return verdict.is_decided(self._watch.plan, list(self.outcomes.values()))

    @property
    def has_failed(self) -> bool:
        return any(outcome.state == "failed" for outcome in self.outcomes.values())

    def could_be_going(self) -> list[str]:
        return verdict.still_going(self._watch.plan, list(self.outcomes.values()), {})

    def output_of(self, task: str) -> str:
        return output.tail(self._watch.plan, self._folder.log, task)

    def say(self, message: str) -> None:
        """Raises NoVerdict once the run has been told to stop."""
        self._watch.require_running()
        record.say(self._folder, message)

    def of_setup(self, state: Literal["passed", "failed"], exit_code: int | None = None) -> Outcome:
        return Outcome(SETUP, state, 0.0, self._age(), exit_code)

    def of_task(self, result: TaskResult) -> Outcome:
        ago = result.secs if result.started is None else time.time() - result.started
        # The wall clock may have jumped since the task began.
        began = max(0.0, self._age() - max(ago, result.secs))
        name, state, secs, _, exit_code, flaked, timed_out = result
        return Outcome(name, state, began, secs, exit_code, flaked, timed_out)

    def begin(self, plan: Plan) -> None:
        record.save(self._folder, PLAN, plan_to_json(plan))
        self._watch.plan = plan
        setup = self.of_setup("passed")
        replayed = (Outcome(t.name, "replayed", setup.secs, 0.0) for t in plan.tasks if t.replayed)
        self.add(setup, *replayed)

    def fail(self, outcome: Outcome, notes: Sequence[str]) -> None:
        self.require_intact()
        if full := self._watch.shortage():
            raise NoVerdict(full)
        for note in notes:
            self.say(note)
        self._write([outcome._replace(state="failed", note="\n".join(notes))], None)

    def add(self, *passes: Outcome) -> None:
        """A task that is run again, for one that needs it, keeps its first outcome."""
        self.require_intact()
        if new := [outcome for outcome in passes if outcome.task not in self.outcomes]:
            self._write(new, self._age() - new[-1].began - new[-1].secs)

    def require_intact(self) -> None:
        if not self.is_intact():
            raise NoVerdict("the checkout was removed during the run")

    def _write(self, outcomes: list[Outcome], passed_ago: float | None) -> None:
        with self._watch.recording(passed_ago):
            for outcome in outcomes:
                record.add_outcome(self._folder, outcome)
                self.outcomes[outcome.task] = outcome
        wake_driver(self._common_dir, start=False)
