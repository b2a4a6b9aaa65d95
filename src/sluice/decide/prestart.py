"""Lets the next runs start while a landing is still under way."""

from sluice.decide.model import Cancel, Combination, Facts, Members, RunFacts, Start
from sluice.decide.plan import plan

_NEXT_TIP = "the tip to come"


def meanwhile(facts: Facts, landing: Members) -> list[Cancel | Start]:
    """The gates that will be wanted once `landing` has landed, as runs on today's tip."""

    def then(combination: Combination) -> Combination:
        base, members, policy = combination
        if base == facts.tip and members[: len(landing)] == landing:
            return Combination(_NEXT_TIP, members[len(landing) :], policy)
        return combination

    def moved(run: RunFacts) -> RunFacts:
        return run._replace(combination=then(run.combination))

    numbers = tuple(entry.number for entry in facts.queue)
    if len(numbers) == len(landing) or numbers[: len(landing)] != landing:
        return []  # nobody is left, or it lands past a suspect, whose runs come first
    if any(entry.brings_policy for entry in facts.queue[: len(landing) + 1]):
        return []
    future = facts._replace(
        tip=_NEXT_TIP,
        queue=[entry._replace(former_tips=frozenset()) for entry in facts.queue[len(landing) :]],
        plans={then(combination): tasks for combination, tasks in facts.plans.items()},
        replays={then(combination): tasks for combination, tasks in facts.replays.items()},
        results=[result._replace(run=moved(result.run)) for result in facts.results],
        going=[active._replace(run=moved(active.run)) for active in facts.going],
        runs=[moved(run) for run in facts.runs],
        landings=(),
        unbuildable=frozenset(),
    )
    actions = plan(future)
    starts = [action for action in actions if isinstance(action, Start)]
    if any(start.purpose in ("repeat", "control") or start.policy == "new" for start in starts):
        return []
    cancels = [action for action in actions if isinstance(action, Cancel)]
    return [
        *cancels,
        *(s._replace(members=landing + s.members) for s in starts if s.purpose == "gate"),
    ]
