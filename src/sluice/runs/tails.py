"""The end of a task's output, as its submitter is shown it."""

from sluice.runners import output
from sluice.runs import checkouts
from sluice.runs.folder import RunFolder
from sluice.runs.model import Outcome


def tail_of(folder: RunFolder, outcome: Outcome) -> str:
    tail = output.tail(folder.plan(), folder.log, outcome.task)
    notes = [f"sluice: {note}" for note in outcome.note.splitlines() if note not in tail]
    return checkouts.without_root("\n".join(filter(None, [tail, *notes])))
