"""Finds the submission that a remote will not take, so that the others can land.

A remote that refuses one push may be refusing all of them. So a submission is sent back only once
something shows that the remote takes other pushes. Until then, the others go ahead of it.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from sluice.git.transport import Rejected
from sluice.model.records import Landing


class _Refusal(NamedTuple):
    error: Rejected
    base: str
    """The tip that it was to land on."""
    others_landed: bool = False
    """The remote has taken another landing since."""


class Refusals:
    """For one target. They are not stored: a new driver meets them again."""

    def __init__(self) -> None:
        self._alone: dict[int, _Refusal] = {}
        self._batch: frozenset[int] = frozenset()

    def note(self, intent: Landing, error: Rejected) -> bool:
        """Returns whether the landing's one submission is now known to be the cause."""
        numbers = [link.number for link in intent.chain]
        self._batch = frozenset(numbers if len(numbers) > 1 else ())
        if self._batch:
            return False
        earlier = self._alone.get(numbers[0])
        self._alone[numbers[0]] = _Refusal(error, intent.base)
        return earlier is not None and earlier.others_landed

    def note_landing(self) -> None:
        self._alone = {n: each._replace(others_landed=True) for n, each in self._alone.items()}

    def most_at_once(self, queue: Collection[int]) -> int | None:
        """Only a tested tree may be pushed, so a refused batch is tested again in halves."""
        return None if self._batch.isdisjoint(queue) else len(self._batch) // 2

    def waiting(self, tip: str) -> dict[int, str]:
        """The submissions that must let others go first, and why."""
        return {
            number: f"others go first, to see whether it is the cause: {each.error.message}"
            for number, each in self._alone.items()
            if each.base == tip
        }

    def at_fault(self, queue: Collection[int], others_can_go: bool) -> dict[int, Rejected]:
        """The submissions to send back. Raises Rejected to hold the queue if none can be told."""
        self._alone = {number: each for number, each in self._alone.items() if number in queue}
        sure = {n: each for n, each in self._alone.items() if each.error.takes_other_pushes}
        if passed := {n: each.error for n, each in sure.items() if each.others_landed}:
            return passed
        if others_can_go or not self._alone:
            return {}
        words = {re.sub(r"\b[0-9a-f]{7,}\b", "", each.error.message) for each in sure.values()}
        if len(sure) == len(self._alone) and (len(sure) == 1 or len(words) > 1):
            return {number: each.error for number, each in sure.items()}
        error = next(iter(self._alone.values())).error
        self._alone = {}
        raise error
