"""The executor for this machine. It starts supervisors, and reads what they write."""

import os
from collections.abc import Callable, Container
from contextlib import suppress

from sluice.executors.folder import CANCEL, ENDING, RunFolder
from sluice.executors.local import alive, checkouts, slots
from sluice.executors.local.launcher import Launcher
from sluice.executors.protocol import RunReport
from sluice.model.graphs import SETUP
from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult
from sluice.runners import output
from sluice.system import disk, files, wakeup


class LocalExecutor:
    def __init__(self, launcher: Launcher, run_dir: Callable[[int], str]) -> None:
        self._launcher, self._run_dir = launcher, run_dir
        self._slots = slots.Slots(launcher.common_dir)

    def free_slots(self, limit: int, wanted: bool) -> int:
        return self._slots.free(limit, wanted)

    def start(self, run: int, job: Job, alone: bool, record_start: Callable[[], None]) -> bool:
        if os.path.exists(path := self._run_dir(run)):  # left by a failed start, or another store
            if alive.is_alive(path):
                self.cancel(run)
                return False
            files.remove(path)
        if (slot := self._slots.take(alone)) is None:
            return False
        try:
            record_start()
            self._launcher.start(path, job, slot)
        finally:
            slot.release()
        return True

    def poll(self, run: int, started: float, known: Container[str]) -> RunReport:
        folder = RunFolder(self._run_dir(run))
        # The ending is read first, so that no result can come after it.
        ending = folder.ending() if alive.is_alive(folder.path) else self._clean_up(folder)
        new = [result for result in folder.results(started) if result.task not in known]
        plan = folder.plan() if any(result.task == SETUP for result in new) else None
        return RunReport(
            results=[with_output(folder, r) if r.state == "failed" else r for r in new],
            planned=tuple(task.name for task in plan.tasks) if plan else None,
            overlapped=bool(new) and slots.overlapped(folder.path),
            ending=ending,
            damaged=tuple(sorted(folder.damaged)),
        )

    def cancel(self, run: int) -> None:
        wakeup.wake(os.path.join(self._run_dir(run), CANCEL))

    def release_slot(self, run: int) -> None:
        self._slots.mark_hung(self._run_dir(run))

    @property
    def has_hung_run(self) -> bool:
        return self._slots.has_hung_run

    def close(self) -> None:
        self._slots.withdraw()

    def _clean_up(self, folder: RunFolder) -> Ending:
        """The ending of a run whose supervisor is gone. This ends any process that it left."""
        wakeup.remove(folder.file(CANCEL))
        if ending := folder.ending():
            return ending
        checkouts.recover(self._launcher.common_dir)
        full = disk.shortage(os.path.dirname(folder.path))
        reason = full or "its supervisor was killed, or the machine restarted"
        ending = Ending("lost", reason, max((r.ended for r in folder.results()), default=0.0))
        with suppress(OSError):
            folder.save(ENDING, ending._asdict())
        return ending


def with_output(folder: RunFolder, result: TaskResult) -> TaskResult:
    """A run's folder keeps only sluice's notes with a result. This adds the end of the log."""
    tail = output.tail(folder.plan(), folder.log, result.task)
    notes = [f"sluice: {note}" for note in result.output.splitlines() if note not in tail]
    return result._replace(output=checkouts.without_root("\n".join(filter(None, [tail, *notes]))))
