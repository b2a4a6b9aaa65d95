"""Runs the policy's tasks in parallel, each after those that it waits for."""

from collections.abc import Generator

from sluice.model import durations
from sluice.model.results import TaskResult
from sluice.runners import relay
from sluice.runners.builtin.processes import Overdue, Processes
from sluice.runners.planning import make_plan, start_order
from sluice.runners.protocol import NoVerdict, Plan, PlannedTask, Workspace
from sluice.runners.spawn import Interruption, killing_signal


def plan(workspace: Workspace) -> Plan:
    tasks = workspace.policy.tasks
    graph = {name: PlannedTask(name, task.needs, task.after) for name, task in tasks.items()}
    return make_plan(workspace, graph, graph if workspace.only is None else workspace.only)


def run(workspace: Workspace, plan: Plan) -> Generator[TaskResult, None, None]:
    waiting = start_order(plan, workspace.order)
    unfinished = set(waiting)
    waits = {task.name: task.needs + task.after for task in plan.tasks}
    log = relay.Log()
    processes = Processes(workspace.root, workspace.env, log)
    overdue = None
    with Interruption() as interruption:
        try:
            while unfinished:
                if interruption.happened:
                    raise NoVerdict("the run was told to stop")
                ready = [name for name in waiting if unfinished.isdisjoint(waits[name])]
                for name in ready[: plan.jobs - len(processes.running)]:
                    waiting.remove(name)
                    log.say(f"started {name}")
                    task = workspace.policy.tasks[name]
                    try:
                        processes.start(name, ["/bin/sh", "-c", task.run], task.timeout)
                    except (OSError, ValueError) as error:
                        raise NoVerdict(f"{name} could not be started: {error}") from None
                ended = processes.wait()
                if isinstance(ended, Overdue):
                    overdue = ended
                    break
                if signal := "SIGTERM" if interruption.happened else killing_signal(ended.code):
                    log.say(f"stopped {ended.name} ({signal})")
                    raise NoVerdict(f"{ended.name} was ended by {signal}")
                name, code, started, secs = ended
                if code:
                    log.say(f"failed {name} (exit {code}, {secs:.1f}s)")
                    yield TaskResult(name, "failed", started, secs, code)
                    return
                log.say(f"passed {name} ({secs:.1f}s)")
                unfinished.remove(name)
                yield TaskResult(name, "passed", started, secs, code)
        finally:
            for name in processes.close():
                if not overdue or name != overdue.name:
                    log.say(f"stopped {name} (the run is over)")
        if overdue:
            name, started, secs = overdue
            if interruption.happened:
                log.say(f"stopped {name} (SIGTERM)")
                raise NoVerdict("the run was told to stop")
            # Written as the task's own output, so that the failure's message includes it.
            line = f"{relay.OWN}timed out after {durations.limit(secs)}\n"
            log.output(relay.prefix_of(name).encode(), line.encode())
            log.say(f"failed {name} (timeout, {secs:.1f}s)")
            yield TaskResult(name, "failed", started, secs, timed_out=True)
