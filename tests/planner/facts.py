"""Short ways to write down facts, for tests that put one question to the planner."""

from sluice.planner.model import Combination, Entry, Facts, Going, Result, Task

TIP = "tip"
UNIT = frozenset({"unit"})


def facts(queue, *results, going=(), plans=(), task=None, now=None, slots=4, **more):
    """A queue of `queue` submissions, or of these entries, under one task of 10 s."""
    entries = [Entry(n + 1, 0.0) for n in range(queue)] if isinstance(queue, int) else queue
    known = {result.combination: UNIT for result in results}
    known |= {Combination(TIP, members): frozenset(tasks) for members, tasks in dict(plans).items()}
    tasks = more.pop("tasks", {"unit": task or Task(10.0)})
    now = now or max((result.ended for result in results), default=1.0)
    return Facts(now, TIP, entries, tasks, known, results, going, slots, **more)


def passed(*members, at=1.0, task="unit", base=TIP, overlapped=False):
    return Result(Combination(base, members), task, True, at, at + 10, overlapped)


def failed(*members, **options):
    return passed(*members, **options)._replace(passed=False)


def running(run, *members, at=1.0, tasks=("unit",), alone=False):
    return Going(run, Combination(TIP, members), tasks, at, at, alone)


def of_kind(kind, actions):
    return [action for action in actions if isinstance(action, kind)]
