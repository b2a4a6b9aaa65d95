"""Spaces out the tries of something that keeps failing."""


class Backoff:
    """The delay doubles with each failure. Times are on whichever clock the caller uses."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self.reset()

    def reset(self) -> None:
        self.failures, self.delay, self.retry_at = 0, 0.0, float("-inf")

    def note_failure(self, now: float) -> None:
        self.failures += 1
        self.delay = min(self._longest, self.delay * 2 or self._first)
        self.retry_at = now + self.delay

    def is_due(self, now: float) -> bool:
        return now >= self.retry_at
