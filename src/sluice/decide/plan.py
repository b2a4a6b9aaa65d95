"""One round's decisions: learn, else land, else turn away, else share out the slots."""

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
    learnt: list[Action] = [*lessons.passes_together(evidence)] or [
        *lessons.flakes(evidence, landing),
        *lessons.strikes(evidence),
        *hangs.changes(facts),
    ]
    if learnt:
        return learnt
    if landing:
        return [Land(landing)]
    finding = investigate(evidence, evidence.suspects[0]) if evidence.suspects else BlameDecision()
    if verdict := finding.blame or losses.give_up(facts):
        return [verdict]
    if (fewer := losses.isolated(facts)) is not facts:
        evidence = Evidence(fewer)
    return [*share_slots(evidence, finding)]
