"""Stacks: a submission that is built on another lands only with it or after it."""

from sluice.git import trees
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.store import submissions
from sluice.store.database import Database
from sluice.store.transitions import ToQueued, transition


def check_parent(db: Database, submission: Submission) -> None:
    after = submission.after or 0
    if after < 1 or (parent := submissions.get(db, after)) is None:
        raise SluiceError("unknown-submission", f"there is no #{after}", ["sluice overview"])
    if parent.target != submission.target:
        problem = f"is for {parent.target}, not {submission.target}"
    elif parent.ended is not None and parent.state != "landed":
        problem = f"ended as {parent.shown_state}, so nothing can land after it"
    elif parent.ended is None and parent.branch == submission.branch:
        problem = "is of this same branch, and would be replaced"
    else:
        return
    raise SluiceError("bad-parent", f"#{after} {problem}", [f"sluice status {after}"])


def with_parents(db: Database, new: Submission, held: list[Submission]) -> Submission:
    """A branch that holds a queued one's commit is stacked on it, whether or not it says so.

    Otherwise that commit would land with it, even once it had been withdrawn.
    """
    others = [s for s in held if s.branch != new.branch and s.commit != new.commit]
    # One that is stacked on what this replaces is about to fail, and must not take this along.
    replaced = {s.number for s in held if s.branch == new.branch and s.ended is None}
    others = [s for s in others if replaced.isdisjoint(s.parents)]
    named = submissions.among(db, new.parents).values()
    parents = {s.number: s for s in (*others, *named) if s.ended is None}
    if not parents:
        return new
    *rest, last = sorted(parents, key=lambda number: number == new.after)
    first = new.first and all(parent.first for parent in parents.values())
    return new._replace(after=last, also_after=tuple(rest), first=first)


def move_children(repo: Repository, db: Database, old: Submission, new: Submission) -> None:
    """What is stacked on `old` waits on its successor instead, if that only adds to it."""
    queue = submissions.live(db)
    children = [s for s in queue if old.number in s.parents]
    if not children or not trees.contains(repo, new.commit, old.commit):
        return
    below = set(new.parents)
    for s in reversed(queue):
        if s.number in below:
            below.update(s.parents)
    for child in children:
        # The successor may have merged the child, and the two must not wait for each other.
        successors = old.parents if child.number in below else (new.number,)
        parents = [n for n in child.parents if n != old.number and n not in successors] + [
            *successors
        ]
        submissions.reorder(db, child.number, child.first, parents)
        transition(
            db, child.number, ToQueued("waiting" if parents else "queued", None, child.length)
        )
