"""Notices tasks that have far outlasted their history. Only a timeout fails them."""

from collections.abc import Iterator

from sluice.decide.model import SETUP, ActiveRun, Facts, SetHang, TaskProfile
from sluice.model.runs import Hang

TIMES_USUAL = 10
MIN_SECS = 10.0


def changes(facts: Facts) -> Iterator[SetHang]:
    for active in facts.going:
        run = active.run
        if run.hang is None:
            if run.state == "going" and (task := _hung_task(facts, active)):
                yield SetHang(run.id, Hang(task, facts.now))
        elif active.is_set_up and run.hang.task not in (active.left or ()):
            yield SetHang(run.id, None)


def _hung_task(facts: Facts, active: ActiveRun) -> str | None:
    silence = facts.now - active.progressed
    if silence < MIN_SECS:
        return None
    lengths = _expected(facts, active)
    return next((task for task in lengths if silence >= TIMES_USUAL * lengths[task]), None)


def _expected(facts: Facts, active: ActiveRun) -> dict[str, float]:
    """The usual length of each task that must be running now."""
    if not active.is_set_up:
        # It is quick in a warm checkout and slow in a new one, and both are usual.
        recent = facts.tasks.get(SETUP, TaskProfile()).recent
        return {SETUP: max(recent)} if recent else {}
    left = {name: facts.tasks.get(name, TaskProfile()) for name in active.left or ()}
    # The mean lags behind a task that has just become slower, so look at its last length too.
    known = {n: max([t.length, *t.recent[-1:]]) for n, t in left.items() if t.length is not None}
    if facts.tasks_declared:
        ready = [
            name for name, task in left.items() if left.keys().isdisjoint(task.needs + task.after)
        ]
        return {name: known[name] for name in ready[: facts.jobs] if name in known}
    # A task runner reports at the end, so there is no telling which task is going.
    if known and len(known) == len(left):
        return {max(known, key=known.__getitem__): sum(known.values())}
    return {}
