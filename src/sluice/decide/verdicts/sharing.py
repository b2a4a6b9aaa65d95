"""Whether runs of a task can go side by side, or fight over a port or a database."""

from sluice.decide.model import Sharing, TaskProfile

LEAST_COLLISIONS = 2
"""One failure beside another run is as likely a flake."""
_FIRST_SECS, _GROWTH, _MOST_SECS = 600.0, 4, 7 * 86400.0


def is_safe(task: TaskProfile, host: str) -> bool:
    return task.sharing.get(host, Sharing()).safe


def collides(task: TaskProfile, now: float) -> bool:
    """Such a task is in one run at a time, for longer with each further collision."""
    return any(now < _serial_until(sharing) for sharing in task.sharing.values())


def _serial_until(sharing: Sharing) -> float:
    if sharing.safe or sharing.collisions < LEAST_COLLISIONS:
        return float("-inf")
    growth = _GROWTH ** min(sharing.collisions - LEAST_COLLISIONS, 10)
    return float(sharing.latest + min(_FIRST_SECS * growth, _MOST_SECS))
