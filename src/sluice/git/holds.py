"""The two ways in which a landing does not happen."""

import os
import time
from collections.abc import Sequence

from sluice.model.errors import SluiceError


class Moved(SluiceError):
    """The target is no longer at the tip that was built on."""

    def __init__(self, branch: str) -> None:
        super().__init__("moved", f"{branch} has moved since it was read")


class Held(SluiceError):
    """Something local is in the way. The same landing can be tried again."""

    def __init__(self, reason: str) -> None:
        super().__init__("held", reason)
        self.reason = reason


class Unwritable(Held):
    """The landing has paths that the worktree could never take, so their author must act."""

    def __init__(self, paths: Sequence[str], reason: str) -> None:
        super().__init__(reason)
        self.paths = tuple(paths)


def await_release(lock: str) -> None:
    """Editors run git all the time, and it holds a lock for a moment. Raises Held after that."""
    deadline = time.monotonic() + 0.5
    while os.path.lexists(lock):
        if time.monotonic() > deadline:
            raise Held(f"the lock {lock} is in the way; if no git command is running, remove it")
        time.sleep(0.02)
