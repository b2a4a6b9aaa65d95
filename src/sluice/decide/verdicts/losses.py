"""A lost run has no outcome and is run again, but not for ever."""

from sluice.decide.model import Entry, Facts, GiveUp, Run

MOST_LOSSES = 3


def losses(facts: Facts, entry: Entry) -> list[Run]:
    """Its latest runs, if they were lost one after another. A reboot loses several as one."""
    streak: list[Run] = []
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
    lost = losses(facts, facts.queue[0]) if facts.queue else []
    if len(lost) >= MOST_LOSSES and len(lost[-1].combination.members) <= 1:
        return GiveUp(facts.queue[0].number, tuple(lost))
    return None


def isolated(facts: Facts) -> Facts:
    """Before its last try the first goes by itself: another in the batch may kill the runs."""
    if facts.queue and len(losses(facts, facts.queue[0])) >= MOST_LOSSES - 1:
        return facts._replace(queue=facts.queue[:1])
    return facts
