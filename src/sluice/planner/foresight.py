"""Lets the next runs start while a landing is still under way."""

from sluice.planner.model import Cancel, Combination, Facts, Members, Start
from sluice.planner.plan import plan

_NEXT_TIP = "the tip to come"


def meanwhile(facts: Facts, landing: Members) -> list[Cancel | Start]:
    """The gates that will be wanted once `landing` has landed, as runs on today's tip."""

    def then(combination: Combination) -> Combination:
        base, members = combination
        if base == facts.tip and members[: len(landing)] == landing:
            return Combination(_NEXT_TIP, members[len(landing) :])
        return combination

    numbers = tuple(entry.number for entry in facts.queue)
    if len(numbers) == len(landing) or numbers[: len(landing)] != landing:
        return []  # nobody is left, or it lands past a suspect, whose errands come first
    future = facts._replace(
        tip=_NEXT_TIP,
        queue=[entry._replace(former_tips=frozenset()) for entry in facts.queue[len(landing) :]],
        plans={then(combination): tasks for combination, tasks in facts.plans.items()},
        results=[r._replace(combination=then(r.combination)) for r in facts.results],
        going=[run._replace(combination=then(run.combination)) for run in facts.going],
        unbuildable=frozenset(),
    )
    wanted: list[Cancel | Start] = []
    for action in plan(future):
        if isinstance(action, Start) and action.purpose == "gate":
            wanted.append(action._replace(members=landing + action.members))
        elif isinstance(action, Cancel):
            wanted.append(action)
    return wanted
