"""Plans the next gates as if a landing had finished, so they can start while it is under way."""

from sluice.decide.model import Cancel, Combination, Facts, Members, RunFacts, Start
from sluice.decide.plan import plan

_NEXT_TIP = "the tip to come"
"""Stands in for the commit that is being landed."""


def plan_after_landing(facts: Facts, landing: Members) -> list[Cancel | Start]:
    """The gates to run after `landing`, expressed as runs on the current tip."""

    def rebased(combination: Combination) -> Combination:
        base, members, policy = combination
        if base == facts.tip and members[: len(landing)] == landing:
            return Combination(_NEXT_TIP, members[len(landing) :], policy)
        return combination

    def rebased_run(run: RunFacts) -> RunFacts:
        return run._replace(combination=rebased(run.combination))

    numbers = tuple(entry.number for entry in facts.queue)
    if len(numbers) == len(landing) or numbers[: len(landing)] != landing:
        return []  # nobody is left, or it lands past a suspect, whose runs come first
    if any(entry.brings_policy for entry in facts.queue[: len(landing) + 1]):
        return []
    future = facts._replace(
        tip=_NEXT_TIP,
        queue=[entry._replace(former_tips=frozenset()) for entry in facts.queue[len(landing) :]],
        plans={rebased(combination): tasks for combination, tasks in facts.plans.items()},
        replays={rebased(combination): tasks for combination, tasks in facts.replays.items()},
        results=[result._replace(run=rebased_run(result.run)) for result in facts.results],
        going=[active._replace(run=rebased_run(active.run)) for active in facts.going],
        runs=[rebased_run(run) for run in facts.runs],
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
