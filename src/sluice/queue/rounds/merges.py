"""Tries the merges that the lineup asks about, and reports how each went."""

from collections.abc import Collection, Mapping

from sluice.decide import lineup
from sluice.decide.model import Members
from sluice.git.combine import MergeConflict
from sluice.git.process import GitError
from sluice.model.errors import SluiceError
from sluice.model.records import Submission
from sluice.queue.rounds.background import InProgress
from sluice.queue.rounds.builder import Builder, Candidate
from sluice.store.database import OUTAGES


class MergeTroubles:
    """Which submissions are slow to merge, or fail to. It is kept even when a round fails."""

    def __init__(self) -> None:
        self.slow_since: dict[int, float] = {}
        self.faults: dict[int, lineup.Faulted] = {}

    def keep_only(self, numbers: Collection[int]) -> None:
        self.slow_since = {n: since for n, since in self.slow_since.items() if n in numbers}
        self.faults = {n: fault for n, fault in self.faults.items() if n in numbers}


class Merges:
    """The merges of one round."""

    def __init__(
        self, now: float, builder: Builder, queue: Mapping[int, Submission], troubles: MergeTroubles
    ) -> None:
        self._now, self._builder, self._queue, self._troubles = now, builder, queue, troubles
        self.candidates: dict[Members, Candidate] = {}
        self.errors: list[Exception] = []
        self.in_progress = False

    def merge(self, ahead: Members, number: int) -> lineup.Merge:
        troubles, before = self._troubles, self._builder.merges
        try:
            merged = self._merge(ahead, self._queue[number])
        except InProgress as step:
            self.in_progress = True
            since = troubles.slow_since.setdefault(number, self._now - step.secs)
            return lineup.Merging(self._now - since)
        except OUTAGES:
            raise
        except Exception as error:
            if isinstance(error, SluiceError) and not isinstance(error, GitError):
                return lineup.Untestable(error)
            return self._fault(number, error)
        troubles.faults.pop(number, None)
        if self._builder.merges > before:
            troubles.faults = {n: f._replace(others_merge=True) for n, f in troubles.faults.items()}
        return merged

    def _merge(self, ahead: Members, submission: Submission) -> lineup.Merge:
        builder = self._builder
        onto = self.candidates[ahead] if ahead else builder.bare_tip
        builder.merger.check_history(submission)
        merged = builder.extend(onto, submission)
        if merged is None:
            return lineup.AddsNothing()
        if isinstance(merged, MergeConflict):
            return builder.describe(merged, onto, submission)
        own = merged
        # A change of policy ahead is not this submission's doing.
        if builder.policies(onto) != ("old",) and (alone := builder.build([submission])):
            own = alone
        for version in (policies := builder.policies(own)):
            builder.policy(own, version)
        self.candidates[(*ahead, submission.number)] = merged
        return lineup.Merged(policies)

    def _fault(self, number: int, error: Exception) -> lineup.Faulted:
        self.errors.append(error)
        last = self._troubles.faults.get(number, lineup.Faulted("", 0, others_merge=False))
        is_gits = isinstance(error, GitError)
        others_merge = last.others_merge or (is_gits and self._builder.merger.can_merge())
        reason = (
            str(error) if is_gits or isinstance(error, OSError) else f"a bug in sluice: {error!r}"
        )
        self._troubles.faults[number] = lineup.Faulted(reason, last.tries + 1, others_merge)
        return self._troubles.faults[number]
