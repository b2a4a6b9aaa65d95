"""Merges the front of a queue in memory, to find who can be tested and who cannot.

What is plain without a check is settled here: a conflict with the target, a policy that does not
parse, a parent that fell, a commit that the target already has.
"""

from collections import Counter
from typing import NamedTuple

from sluice import targets
from sluice.errors import SluiceError
from sluice.git import trees
from sluice.git.combine import Conflict
from sluice.git.process import GitError
from sluice.git.repository import Repository
from sluice.rounds import verdicts
from sluice.rounds.builder import NUMBER_TRAILER, Builder, Built
from sluice.store import records, submissions
from sluice.store.database import Database
from sluice.store.records import Submission
from sluice.text import listing

_MOST_PATHS = 200
_TRIES = 3


class Lineup(NamedTuple):
    ready: dict[int, Built]
    """In queue order, each with its combination when all those ahead are in it."""
    held: dict[int, str]
    """Those that must wait for another's fate, and why."""
    settled: list[int]


class Surveyor:
    def __init__(
        self, repo: Repository, db: Database, builder: Builder, faults: Counter[int]
    ) -> None:
        self._repo, self._db, self._builder = repo, db, builder
        self._clashes: dict[tuple[str, int], str] = {}
        self._faults = faults

    def line_up(self, queue: list[Submission], most: int) -> Lineup:
        lineup, built, barrier = Lineup({}, {}, []), self._builder.bare_tip, None
        parents = submissions.among(self._db, {s.after for s in queue if s.after})
        for submission in queue:
            parent = parents.get(submission.after or 0)
            if parent and parent.ended is not None and parent.state != "landed":
                verdicts.fall_with_parent(self._db, submission, parent)
                lineup.settled.append(submission.number)
            elif barrier:
                lineup.held[submission.number] = f"waits for #{barrier}, which changes the policy"
            elif parent and parent.ended is None and parent.number not in lineup.ready:
                lineup.held[submission.number] = f"is stacked on #{parent.number}"
            elif len(lineup.ready) < most:
                placed = self._try_to_place(submission, built)
                if isinstance(placed, str):
                    lineup.held[submission.number] = placed
                elif placed is None:
                    lineup.settled.append(submission.number)
                else:
                    lineup.ready[submission.number] = built = placed
                    if self._builder.changes_policy(built):
                        barrier = submission.number
                if submission.new_policy and placed:
                    barrier = submission.number
        return lineup

    def _try_to_place(self, submission: Submission, ahead: Built) -> Built | str | None:
        """Its combination, or why it must wait, or None if it has now been settled."""
        try:
            return self._place(submission, ahead)
        except GitError as error:
            # A full disk passes, but one unreadable commit must not hold the queue for ever.
            self._faults[submission.number] += 1
            if self._faults[submission.number] < _TRIES:
                raise
            verdicts.give_up(self._db, submission, error.message)
        except SluiceError as error:
            verdicts.refuse(self._db, submission, error)
        return None

    def _place(self, submission: Submission, ahead: Built) -> Built | str | None:
        builder, tip = self._builder, self._builder.tip
        if submission.new_policy and ahead.chain:
            return "skips the old policy, so it waits to be tested by itself"
        merged = builder.extend(ahead, submission)
        if isinstance(merged, Built):
            changes_policy = builder.changes_policy(merged)
            if not (changes_policy and submission.new_policy):
                tip.require_policy()
            if not changes_policy:
                return merged
            brought = targets.brought(self._repo, merged.commit, submission.branch, tip.target)
            if not isinstance(brought, SluiceError):
                return merged
            if ahead.chain:
                return "brings a policy that cannot be used, and waits for those ahead"
            raise brought

        alone = builder.extend(builder.bare_tip, submission)
        if alone is None:
            verdicts.already_there(self._db, submission, tip.commit)
            return None
        is_stacked = any(link.number == submission.after for link in ahead.chain)
        if isinstance(alone, Conflict) and not is_stacked:
            self._settle_conflict(submission, alone)
            return None
        if merged is None:
            return "adds nothing to those ahead, and waits for their outcome"
        place = ahead.commit, submission.number
        if place not in self._clashes:
            self._clashes[place] = self._clash(submission, merged, ahead.commit)
        return self._clashes[place]

    def _clash(self, submission: Submission, conflict: Conflict, ahead: str) -> str:
        others = self._authors(conflict, self._builder.tip.commit, ahead)
        who = listing([f"#{number}" for number in others]) or "one ahead"
        return f"conflicts with {who} in {listing(list(conflict.paths))}; waits for that outcome"

    def _settle_conflict(self, submission: Submission, conflict: Conflict) -> None:
        others = self._authors(conflict, submission.commit, self._builder.tip.commit)
        found = records.Conflict(conflict.paths[:_MOST_PATHS], others)
        with self._db.writing():
            submissions.settle(self._db, submission.number, "conflict", conflict=found)

    def _authors(self, conflict: Conflict, since: str, tip: str) -> tuple[int, ...]:
        """The submissions between two commits that changed the paths in conflict."""
        values = trees.trailers(
            self._repo, NUMBER_TRAILER, since, tip, conflict.paths[:_MOST_PATHS]
        )
        return tuple(
            sorted({int(value) for value in values if value.isascii() and value.isdigit()})
        )
