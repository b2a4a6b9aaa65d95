"""How the tips that runs were built on relate to today's."""

from collections.abc import Container, Iterable, Sequence

from sluice.decide.model import Combination, LandingStep, PolicyVersion


def landings_up_to(tip: str, landings: Iterable[LandingStep]) -> list[LandingStep]:
    """The landings that took the target to `tip`, oldest first."""
    by_commit, path = {landed.commit: landed for landed in landings}, []
    while landed := by_commit.pop(tip, None):
        path.append(landed)
        tip = landed.onto
    return path[::-1]


def combination(
    base: str, chain: Sequence[tuple[int, str]], policy: PolicyVersion, tips: Container[str]
) -> Combination:
    """What a run tested. The part of its chain that has since landed becomes the base."""
    members = tuple(number for number, _ in chain)
    for count in range(len(chain), 0, -1):
        if (commit := chain[count - 1][1]) in tips:
            return Combination(commit, members[count:], policy)
    return Combination(base, members, policy)


def former_tips(landings: Sequence[LandingStep], behind: Container[int]) -> frozenset[str]:
    """The tips since which only submissions that were `behind` have landed."""
    tips = set()
    for landed in reversed(landings):
        if landed.number not in behind:
            break
        tips.add(landed.onto)
    return frozenset(tips)
