"""The built-in runner: the policy's own tasks, or its one command."""

import re
from collections.abc import Generator

from sluice.model import durations
from sluice.model.results import TaskResult
from sluice.runners import relay
from sluice.runners.protocol import (
    Mark,
    NoVerdict,
    Plan,
    PlannedTask,
    Section,
    Workspace,
)

_STARTED = f"{relay.OWN}started "
_ENDED = rf"{relay.OWN}(passed|failed|stopped) (.+) \([^(]*\)"


def plan(workspace: Workspace) -> Plan:
    from sluice.runners.planning import make_plan

    tasks = workspace.policy.tasks
    graph = {name: PlannedTask(name, task.needs, task.after) for name, task in tasks.items()}
    return make_plan(workspace, graph, graph if workspace.only is None else workspace.only)


def run(workspace: Workspace, plan: Plan) -> Generator[TaskResult, None, None]:
    from sluice.runners.interruption import Interruption, killer
    from sluice.runners.planning import start_order
    from sluice.runners.processes import Overdue, Processes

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
                if signal := "SIGTERM" if interruption.happened else killer(ended.code):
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
            # As the task's own last line, this is in its failure's tail whatever else it printed.
            said = f"{relay.OWN}timed out after {durations.limit(secs)}\n"
            log.output(relay.prefix_of(name).encode(), said.encode())
            log.say(f"failed {name} (timeout, {secs:.1f}s)")
            yield TaskResult(name, "failed", started, secs, timed_out=True)


def needles(plan: Plan) -> tuple[bytes, ...]:
    return (relay.OWN.encode(),)


def mark(plan: Plan, line: str, end: int, marks: dict[str, Mark]) -> None:
    if line.startswith(_STARTED) and (name := line[len(_STARTED) :]) in marks:
        marks[name] = Mark("running", end)
    elif (found := re.fullmatch(_ENDED, line)) and (name := found[2]) in marks:
        how = found[1]
        marks[name] = Mark(
            "passed" if how == "passed" else "failed" if how == "failed" else "ended",
            marks[name].start_end,
        )


def section(plan: Plan, task: str) -> Section:
    return Section(relay.prefix_of(task))


def output_of(plan: Plan, task: str, line: str) -> str | None:
    return relay.without_prefix(task, line)
