"""Runs git's slow steps in threads, so that one of them never stops the driver.

A round asks for a step and waits a moment. If that is not enough, the round gives way, and a later
one asks again and finds the result. A step must not use the store.
"""

import threading
import time
from collections.abc import Callable, Container, Hashable
from typing import Generic, TypeVar, cast

T = TypeVar("T")
Key = tuple[Hashable, ...]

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


class _BackgroundStep(Generic[T]):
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
    """Each step has a key, which begins with its owner: a submission's number or a target."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._steps: dict[Key, _BackgroundStep[object]] = {}
        self._deadline = 0.0

    @property
    def is_idle(self) -> bool:
        return all(step.done.is_set() for step in self._steps.values())

    def has(self, key: Key) -> bool:
        return key in self._steps

    def begin_pass(self, owners: Container[Hashable]) -> None:
        """Give up the steps of all but these `owners`."""
        self._deadline = time.monotonic() + _PASS_SECS
        self._give_up([key for key in self._steps if key[0] not in owners])

    def end_round(self, owners: Container[Hashable]) -> None:
        """Give up the steps that these `owners` have stopped asking for."""
        stale = time.monotonic() - _UNASKED_SECS
        self._give_up(
            [k for k, step in self._steps.items() if k[0] in owners and step.asked < stale]
        )

    def finish(self) -> None:
        """Wait for the steps that must finish, or the next driver would take them as failed."""
        for step in self._steps.values():
            if step.must_finish:
                step.done.wait()

    def _give_up(self, keys: list[Key]) -> None:
        for key in keys:
            if self._steps[key].done.is_set() or not self._steps[key].must_finish:
                self._steps.pop(key).is_abandoned = True

    def run(
        self,
        key: Key,
        what: str,
        work: Callable[[Callable[[], None]], T],
        must_finish: bool = False,
    ) -> T:
        """The result of `work`, which is begun unless it is under way. Raises InProgress.

        `work` is given a function to call now and then, which raises if it should stop.
        """
        if (step := self._steps.get(key)) is None:
            step = self._steps[key] = _BackgroundStep[object](work, self._wake)
            step.must_finish = must_finish
            threading.Thread(target=step.run, daemon=True).start()
            step.done.wait(min(_STEP_SECS, self._deadline - time.monotonic()))
            step.is_awaited = False
        step.asked = time.monotonic()
        if not step.done.is_set():
            raise InProgress(what, step.asked - step.began)
        del self._steps[key]
        if step.error:
            raise step.error
        return cast(T, step.result)
