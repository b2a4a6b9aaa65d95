"""Runs git's slow steps in threads, so that one of them never stops the driver.

A round asks for a step and waits a moment. If that is not enough, the round gives way, and a later
one asks again and finds the result. A step must not use the store.
"""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar, cast

T = TypeVar("T")

_STEP_SECS = 0.5
_PASS_SECS = 1.5
"""How long the driver waits for one step, and for all the steps of one pass."""
_UNASKED_SECS = 3.0


class InProgress(Exception):
    def __init__(self, what: str, secs: float) -> None:
        super().__init__(what)
        self.what, self.secs = what, secs


class Abandoned(Exception):
    """Nobody wants this step's result any more."""


class _Step(Generic[T]):
    def __init__(self, work: Callable[[Callable[[], None]], T], wake: Callable[[], None]) -> None:
        self._work, self._wake = work, wake
        self.began = self.asked = time.monotonic()
        self.done = threading.Event()
        self.is_awaited, self.is_abandoned, self.must_finish = True, False, False
        self.result: T | None = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.result = self._work(self._checkpoint)
        except Exception as error:
            self.error = error
        self.done.set()
        if not self.is_awaited:
            self._wake()

    def _checkpoint(self) -> None:
        if self.is_abandoned:
            raise Abandoned


class Background:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._steps: dict[Hashable, _Step[object]] = {}
        self._deadline = self._last_pass = 0.0

    @property
    def is_idle(self) -> bool:
        return all(step.done.is_set() for step in self._steps.values())

    def has(self, key: Hashable) -> bool:
        return key in self._steps

    def begin_pass(self) -> None:
        """Steps that the latest passes have not asked for are given up."""
        for key, step in list(self._steps.items()):
            is_stale = step.asked < self._last_pass - _UNASKED_SECS
            if is_stale and (step.done.is_set() or not step.must_finish):
                self._steps.pop(key).is_abandoned = True
        self._last_pass = time.monotonic()
        self._deadline = self._last_pass + _PASS_SECS

    def run(
        self,
        key: Hashable,
        what: str,
        work: Callable[[Callable[[], None]], T],
        must_finish: bool = False,
    ) -> T:
        """The result of `work`, which is begun unless it is under way. Raises InProgress.

        `work` is given a function to call now and then, which raises if it should stop.
        """
        if (step := self._steps.get(key)) is None:
            step = self._steps[key] = _Step[object](work, self._wake)
            step.must_finish = must_finish
            threading.Thread(target=step.run, daemon=not must_finish).start()
            step.done.wait(min(_STEP_SECS, self._deadline - time.monotonic()))
            step.is_awaited = False
        step.asked = time.monotonic()
        if not step.done.is_set():
            raise InProgress(what, step.asked - step.began)
        del self._steps[key]
        if step.error:
            raise step.error
        return cast(T, step.result)
