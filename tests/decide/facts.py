"""Short ways to write down facts, for tests that put one question to the core."""

from itertools import count

from sluice.decide.model import (
    ActiveRun,
    Combination,
    Entry,
    Facts,
    FlakeRecord,
    LandingStep,
    Lesson,
    Observation,
    PassedTogether,
    RunFacts,
    Sharing,
    Start,
    Strike,
    TaskProfile,
)
from sluice.decide.plan import plan
from sluice.model.results import TaskResult

TIP = "tip"
UNIT = frozenset({"unit"})
STEADY = TaskProfile(10.0, record=FlakeRecord(passes=50))
SAFE = STEADY._replace(sharing={"": Sharing(safe=True)})
PAST = {"landings": [LandingStep(9, "older", TIP)]}
"""#9 has landed past those in the queue."""
_ids = count(100)


def facts(queue, *results, going=(), plans=(), task=STEADY, now=None, slots=4, **more):
    """A queue of `queue` submissions, or of these entries, under one task of 10 s."""
    entries = [Entry(n + 1, 0.0) for n in range(queue)] if isinstance(queue, int) else queue
    known = {result.combination: UNIT for result in results}
    known |= {Combination(TIP, members): frozenset(tasks) for members, tasks in dict(plans).items()}
    tasks = more.pop("tasks", {"unit": task})
    now = now or max((result.ended for result in results), default=1.0)
    runs = [result.run for result in results] + [active.run for active in going]
    return Facts(now, TIP, entries, list(tasks), tasks, known, results, going, slots, runs, **more)


def passed(*members, at=1.0, task="unit", base=TIP, host="", tasks=None, policy="old", **more):
    purpose = more.pop("purpose", "gate" if members else "control")
    combination = Combination(base, members, policy)
    run = RunFacts(next(_ids), combination, purpose, tasks or (task,), at, "finished", host)
    state = more.pop("state", "passed")
    overlapped = more.pop("overlapped", False)
    return Observation(run, TaskResult(task, state, at, 10.0, **more), at + 10, overlapped)


def failed(*members, **options):
    return passed(*members, state="failed", **options)


def running(run, *members, at=1.0, tasks=("unit",), purpose="gate", **more):
    return ActiveRun(
        RunFacts(run, Combination(TIP, members), purpose, tasks, at, "going", **more), tasks, at
    )


def decide(state):
    """The core's answer, once it has been told that its strikes are stored."""
    actions = plan(state)
    if strikes := of_kind(Strike, actions):
        queue = [
            entry._replace(strikes=(*entry.strikes, *(s for s in strikes if s[0] == entry.number)))
            for entry in state.queue
        ]
        actions = plan(state._replace(queue=queue))
    assert not of_kind(PassedTogether, actions)
    return actions


def starts(state):
    """Each run to start, as its purpose and members, with `alone` if it must be."""
    actions = decide(state)
    assert not of_kind(Lesson, actions), actions
    return [(s.purpose, *s.members, *["alone"] * s.alone) for s in of_kind(Start, actions)]


def of_kind(kind, actions):
    return [action for action in actions if isinstance(action, kind)]
