"""Gives up on a submission whose runs keep getting lost or settle nothing."""

from sluice.decide.model import Entry, Facts, GiveUp, RunFacts

MAX_LOSSES = 3
MAX_RUNS = 60
"""Of one submission by itself on one tip. A blame needs far fewer."""


def losses(facts: Facts, entry: Entry) -> list[RunFacts]:
    """Its latest lost runs in a row. Several lost at once, as in a reboot, count as one."""
    streak: list[RunFacts] = []
    failed = {result.run.id for result in facts.results if not result.passed}
    for run in facts.runs:
        members = run.combination.members
        if entry.number not in members and (members or run.assigned < entry.submitted):
            continue
        if run.state in ("finished", "timeout") or run.id in failed:
            streak = []
        elif run.state == "lost" and not (streak and run.assigned < (streak[-1].ended or 0)):
            streak.append(run)
    return streak


def give_up(facts: Facts) -> GiveUp | None:
    if not facts.queue:
        return None
    number, lost = facts.queue[0].number, losses(facts, facts.queue[0])
    if len(lost) >= MAX_LOSSES and len(lost[-1].combination.members) <= 1:
        why = f"{len(lost)} runs in a row were lost; the last because {lost[-1].reason}"
        return GiveUp(number, why, lost[-1].id)
    own = [r for r in facts.runs if r.combination[:2] == (facts.tip, (number,)) and r.ended]
    if len(own) >= MAX_RUNS:
        why = (
            f"{len(own)} runs gave no verdict, which is a bug in sluice; report it with driver.log"
        )
        return GiveUp(number, why, own[-1].id)
    return None


def isolated(facts: Facts) -> Facts:
    """Give the first submission its last try alone, in case another one kills the runs."""
    if facts.queue and len(losses(facts, facts.queue[0])) >= MAX_LOSSES - 1:
        return facts._replace(queue=facts.queue[:1])
    return facts
