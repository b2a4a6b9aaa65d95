"""Tries the merges that the lineup asks about, and reports how each went."""

import sqlite3
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sluice.decide import lineup
from sluice.decide.model import Members
from sluice.git.combine import MergeConflict
from sluice.git.process import GitError
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.queue.rounds.background import InProgress
from sluice.queue.rounds.builder import Builder, Candidate
from sluice.store.database import Unavailable

_MOST_PATHS = 200


class MergeTroubles:
    """Which submissions are slow to merge, or fail to. It outlasts the rounds that they upset."""

    def __init__(self) -> None:
        self.slow_since: dict[int, float] = {}
        self.faults: dict[int, lineup.Faulted] = {}

    def keep_only(self, numbers: Collection[int]) -> None:
        self.slow_since = {n: since for n, since in self.slow_since.items() if n in numbers}
        self.faults = {n: fault for n, fault in self.faults.items() if n in numbers}


class Merges(NamedTuple):
    """For one round."""

    now: float
    builder: Builder
    queue: Mapping[int, Submission]
    troubles: MergeTroubles
    conflicts: dict[tuple[str, int], lineup.Conflicts]
    built: dict[Members, Candidate]
    errors: list[Exception]
    merging: set[int]

    def merge(self, ahead: Members, number: int) -> lineup.Merge:
        troubles, before = self.troubles, self.builder.merges
        try:
            merged = self._merge(ahead, self.queue[number])
        except InProgress as step:
            self.merging.add(number)
            since = troubles.slow_since.setdefault(number, self.now - step.secs)
            return lineup.Merging(self.now - since)
        except (Unavailable, sqlite3.OperationalError):
            raise
        except Exception as error:
            if isinstance(error, SluiceError) and not isinstance(error, GitError):
                return lineup.Untestable(error)
            return self._fault(number, error)
        troubles.faults.pop(number, None)
        if self.builder.merges > before:
            troubles.faults = {n: f._replace(others_merge=True) for n, f in troubles.faults.items()}
        return merged

    def _merge(self, ahead: Members, submission: Submission) -> lineup.Merge:
        builder = self.builder
        onto = self.built[ahead] if ahead else builder.bare_tip
        builder.merger.check_history(submission)
        merged = builder.extend(onto, submission)
        if merged is None:
            return lineup.AddsNothing()
        if isinstance(merged, MergeConflict):
            return self._conflict(onto, submission, merged.paths[:_MOST_PATHS])
        own = merged
        # A change of policy ahead is not this submission's doing.
        if builder.policies(onto) != ("old",) and (alone := builder.build([submission])):
            own = alone
        for version in (policies := builder.policies(own)):
            builder.policy(own, version)
        self.built[(*ahead, submission.number)] = merged
        return lineup.Merged(policies)

    def _conflict(self, onto: Candidate, s: Submission, paths: tuple[str, ...]) -> lineup.Conflicts:
        if (place := (onto.commit, s.number)) not in self.conflicts:
            since = self.builder.tip.commit if onto.chain else s.commit
            others = self.builder.merger.authors(s, paths, since, onto.commit)
            self.conflicts[place] = lineup.Conflicts(paths, others)
        return self.conflicts[place]

    def _fault(self, number: int, error: Exception) -> lineup.Faulted:
        self.errors.append(error)
        last = self.troubles.faults.get(number, lineup.Faulted("", 0, others_merge=False))
        is_gits = isinstance(error, GitError)
        others_merge = last.others_merge or (is_gits and self.builder.merger.can_merge())
        reason = (
            str(error) if is_gits or isinstance(error, OSError) else f"a bug in sluice: {error!r}"
        )
        self.troubles.faults[number] = lineup.Faulted(reason, last.tries + 1, others_merge)
        return self.troubles.faults[number]
