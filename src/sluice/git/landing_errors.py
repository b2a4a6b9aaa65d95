"""The errors that stop a landing."""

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


class Unwritable(Held):
    """The landing has paths that can never be written here, so their author must change them."""

    def __init__(self, paths: Sequence[str], reason: str) -> None:
        super().__init__(reason)
        self.paths = tuple(paths)
