"""Simulated hosts. They carry out the store's orders, and report as an executor would."""

from dataclasses import dataclass, field
from math import inf

from sluice.executors.protocol import RunReport
from sluice.model.jobs import Ending, Job
from sluice.model.results import TaskResult
from sluice.model.runs import Run
from sluice.queue.driver.collector import Collector
from tests.decide.truth import SETUP

_INSTANT = 1e-7


@dataclass
class Execution:
    """One task in one run."""

    run: Run
    task: str
    started: float
    work_left: float
    trouble: str | None = None
    """Why it fails or is slow: `broken`, or some bad luck. Two of one name have one cause."""
    exit_code: int = 1
    ended: float | None = None
    passed: bool = False


@dataclass
class Process:
    """A run on a host."""

    run: Run
    job: Job
    waiting: list[str]
    running: list[Execution] = field(default_factory=list)
    reported: list[TaskResult] = field(default_factory=list)
    planned: tuple[str, ...] | None = None
    overlapped: bool = False
    reports_at_end: bool = False

    def report(self, known, ending=None):
        results = self.reported[:1] if self.reports_at_end and not ending else self.reported
        new = [result for result in results if result.task not in known]
        return RunReport(new, self.planned, self.overlapped, ending)


class Hosts:
    def __init__(self, world, rng):
        self.world, self.truth, self.rng = world, world.truth, rng
        self.processes, self.executions, self._collectors = {}, [], {}
        self.slot_time = 0.0

    def on(self, host):
        return [process for process in self.processes.values() if process.run.worker == host]

    def start(self, run, order):
        job, truth = order.job, self.truth
        process = Process(run, job, [SETUP], reports_at_end=truth.opaque)
        for other in self.on(run.worker):
            other.overlapped = process.overlapped = True
        self.processes[run.id] = process
        self._collectors[run.id] = Collector(self.world.db, run, order)
        self._start_tasks(process)

    def end(self, id, how, reason=""):
        process = self.processes[id]
        self._collect(id, Ending(how, reason, self.world.now - process.run.started + _INSTANT))
        del self._collectors[id], self.processes[id]

    def _collect(self, id, ending=None):
        collector = self._collectors[id]
        collector.collect(self.processes[id].report(collector.stored, ending), self.world.now)

    def next_event(self):
        now, times = self.world.now, [inf]
        for process in self.processes.values():
            times.append(process.run.started + process.job.timeout)
            for each in process.running:
                times.append(now + each.work_left * self._slowdown(each))
                times.append(each.started + (self.truth.checks[each.task].timeout or inf))
        return max(now, min(times))

    def pass_time(self, secs):
        self.slot_time += secs * len(self.processes)
        for each in self._running() if secs > _INSTANT else ():
            if (slowdown := self._slowdown(each)) > 1:
                each.trouble = each.trouble or "overload"
            each.work_left -= secs / slowdown
            if self.truth.checks[each.task].collides and len(self._rivals(each)) > 1:
                each.trouble = each.trouble or "collision"

    def report(self):
        """Settle whatever has ended by now."""
        now = self.world.now + _INSTANT
        for id, process in list(self.processes.items()):
            for each in list(process.running):
                limit = self.truth.checks[each.task].timeout or inf
                if each.work_left <= _INSTANT or now >= each.started + limit:
                    self._finish(process, each, timed_out=each.work_left > _INSTANT)
            if any(outcome.state == "failed" for outcome in process.reported):
                self.end(id, "finished")
                continue
            self._start_tasks(process)
            if not process.running:
                self.end(id, "finished")
            elif now >= process.run.started + process.job.timeout:
                for each in list(process.running):
                    self._finish(process, each, timed_out=True)
                self.end(id, "timeout", "timed out")
            else:
                self._collect(id)

    def _running(self):
        return [each for process in self.processes.values() for each in process.running]

    def _rivals(self, each):
        same = (each.task, each.run.worker)
        return [other for other in self._running() if (other.task, other.run.worker) == same]

    def _slowdown(self, each):
        if not self.truth.checks[each.task].contends:
            return 1
        return max(1, sum(other.work_left < inf for other in self._rivals(each)))

    def _start_tasks(self, process):
        unfinished = {*process.waiting, *(each.task for each in process.running)}
        ready = [t for t in process.waiting if unfinished.isdisjoint(self.truth.checks[t].needs)]
        for task in ready[: self.truth.jobs - len(process.running)]:
            process.waiting.remove(task)
            process.running.append(self._begin(process.run, task))

    def _begin(self, run, task):
        world, check = self.world, self.truth.checks[task]
        each = Execution(run, task, world.now, check.length)
        breakages = self.truth.breakages(self.truth.trees[run.commit], task)
        if breakages := [change for change in breakages if self.rng.random() < change.chance]:
            each.trouble = "broken"
            each.work_left = inf if breakages[0].how == "hangs" else check.length
            each.exit_code = 137 if breakages[0].how == "is killed" else 1
        elif run.worker in world.sick:
            each.trouble = f"sickness of {run.worker}"
        elif check.uses_database and world.outage:
            each.trouble = world.outage
        elif self.rng.random() < check.flakes:
            each.trouble = f"flake {len(self.executions)}"
        self.executions.append(each)
        return each

    def _finish(self, process, each, timed_out):
        process.running.remove(each)
        each.ended = self.world.now
        each.passed = not timed_out and each.trouble in (None, "overload")
        code = None if timed_out else 0 if each.passed else each.exit_code
        state = "passed" if each.passed else "failed"
        output = "" if each.passed else "timed out" if timed_out else f"{each.trouble}"
        secs = each.ended - each.started
        process.reported.append(
            TaskResult(each.task, state, each.started, secs, code, False, timed_out, output)
        )
        if each.task == SETUP and each.passed:
            self._plan(process)

    def _plan(self, process):
        job, truth = process.job, self.truth
        tree = truth.trees[job.commit]
        if job.only is not None:
            chosen = [task for task in job.only if task in truth.tasks(tree)]
        else:
            chosen = truth.needed(tree, truth.trees[job.base]) if job.base else truth.tasks(tree)
        executed = truth.with_needs(task for task in chosen if task not in job.passed)
        process.waiting = truth.with_needs(t for t in (*job.order, *executed) if t in executed)
        replayed = [task for task in chosen if task not in executed]
        process.reported += [TaskResult(task, "replayed", process.run.started) for task in replayed]
        process.planned = (*executed, *replayed)
