"""The two ways in which a landing does not happen."""

from sluice.errors import SluiceError


class Moved(SluiceError):
    """The target is no longer at the tip that was built on."""

    def __init__(self, branch: str) -> None:
        super().__init__("moved", f"{branch} has moved since it was read")


class Held(SluiceError):
    """Something local is in the way. The same landing can be tried again."""

    def __init__(self, reason: str) -> None:
        super().__init__("held", reason)
        self.reason = reason


def locked(path: str) -> Held:
    return Held(f"the lock {path} is in the way; if no git command is running, remove it")
