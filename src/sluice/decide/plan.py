"""One round's decisions: store lessons, else land, else blame, else share out the slots."""

from sluice.decide.model import Action, Facts, Land
from sluice.decide.schedule import hangs
from sluice.decide.schedule.slots import share_slots
from sluice.decide.verdicts import lessons, losses
from sluice.decide.verdicts.blame import BlameDecision, investigate
from sluice.decide.verdicts.evidence import Evidence


def plan(facts: Facts) -> list[Action]:
    """Lessons, or one verdict, or the runs to cancel and start; never a mixture."""
    evidence = Evidence(facts)
    landing = evidence.landing()
    to_store: list[Action] = [*lessons.passes_together(evidence)] or [
        *lessons.flakes(evidence, landing),
        *lessons.strikes(evidence),
        *hangs.changes(facts),
    ]
    if to_store:
        return to_store
    if landing:
        return [Land(landing)]
    decision = investigate(evidence, evidence.suspects[0]) if evidence.suspects else BlameDecision()
    if verdict := decision.blame or losses.give_up(facts):
        return [verdict]
    if (first_only := losses.isolated(facts)) is not facts:
        evidence = Evidence(first_only)
    return [*share_slots(evidence, decision)]
