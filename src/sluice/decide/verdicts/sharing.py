"""Whether runs of a task can go side by side, or fight over a port or a database."""

from sluice.decide.model import Sharing, TaskProfile

MIN_COLLISIONS = 2
"""One failure beside another run is as likely a flake."""
_FIRST_SECS, _GROWTH, _MAX_SECS = 600.0, 4, 7 * 86400.0


def collides(task: TaskProfile, now: float) -> bool:
    """Whether to run it one at a time. Each further collision makes that last longer."""
    return any(_is_serial(sharing, now) for sharing in task.sharing.values())


def _is_serial(sharing: Sharing, now: float) -> bool:
    if sharing.safe or sharing.collisions < MIN_COLLISIONS:
        return False
    growth: int = _GROWTH ** min(sharing.collisions - MIN_COLLISIONS, 10)
    return now < sharing.latest + min(_FIRST_SECS * growth, _MAX_SECS)
