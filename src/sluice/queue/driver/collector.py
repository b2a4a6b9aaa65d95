"""Copies what a run has reported into the store."""

from sluice.executors.protocol import RunReport
from sluice.model.graphs import SETUP
from sluice.model.jobs import Ending, Order
from sluice.model.results import StoredResult, TaskResult
from sluice.model.runs import Run
from sluice.queue.keys import task_key
from sluice.store import run_results, runs, task_stats
from sluice.store.database import Database


class Collector:
    """For one run. It adds only what the store lacks, so a later driver can take over."""

    def __init__(self, db: Database, run: Run, order: Order) -> None:
        self._db, self._run, self._order = db, run, order
        self.stored = {s.result.task: s.result.state for s in run_results.results_of(db, [run.id])}

    @property
    def is_complete(self) -> bool:
        return self._run.tasks is not None and self.stored.keys() >= set(self._run.tasks)

    def collect(self, report: RunReport, now: float) -> list[TaskResult]:
        """Returns the failures that it has stored."""
        db, run, ending = self._db, self._run, report.ending
        # Only the ending, a moment later, tells which limit the run went past.
        if not ending and (not report.results or any(r.timed_out for r in report.results)):
            return []
        results = [self._with_limit(result, ending) for result in report.results]
        is_set_up = any(result.task == SETUP and result.state == "passed" for result in results)
        if is_set_up and report.planned is not None:
            if run.tasks is None:  # a task runner has planned a gate
                run = run._replace(tasks=report.planned)
            else:
                absent = set(run.tasks) - {*report.planned, SETUP}
                results += [TaskResult(task, "absent", run.started or now) for task in absent]
        stored = self.stored | {result.task: result.state for result in results}
        with db.writing():
            if run_results.order_of(db, run.id) is None:
                return []  # the leader gave the run up for lost, so its results do not count
            if run.tasks != self._run.tasks:
                runs.change(db, run.id, tasks=run.tasks)
            for result in results:
                self._store(result, now, report.overlapped)
            if ending:
                details = {"reason": ending.reason, "cpu_secs": ending.cpu_secs, "cleared": True}
                runs.end(db, run.id, now, ending.how, **details)
                is_whole = run.purpose == "gate" and not (run.trial or self._order.job.passed)
                if is_whole and ending.how == "finished" and "failed" not in stored.values():
                    task_stats.add_length(db, run.target, task_stats.WHOLE_RUN, ending.secs)
        self.stored, self._run = stored, run
        return [result for result in results if result.state == "failed"]

    def _store(self, result: TaskResult, now: float, overlapped: bool) -> None:
        run, task, key = self._run, result.task, None
        if task != SETUP and result.state != "absent":
            key = self._order.keys.get(task) or task_key(run.key, task)
        result = result._replace(started=min(now, result.started))
        run_results.add_result(self._db, StoredResult(run.id, key, now, overlapped, result))
        if result.state == "passed" and not run.trial:
            task_stats.add_length(self._db, run.target, task, result.secs)

    def _with_limit(self, result: TaskResult, ending: Ending | None) -> TaskResult:
        """A run also ends as `timeout` if it prints too much. Its tasks have then not timed out."""
        if not (result.timed_out and ending and ending.how == "timeout"):
            return result
        output = result.output
        if not output.endswith(ending.reason):
            output = f"{output}\nsluice: {ending.reason}".lstrip()
        return result._replace(timed_out=ending.secs >= self._run.timeout, output=output)
