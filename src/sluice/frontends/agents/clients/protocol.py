"""What sluice needs of a client's module."""

from typing import Any, Protocol

from sluice.frontends.agents.client_settings import SettingsEdits
from sluice.frontends.agents.clients.payload import HookReply, Payload, Signal
from sluice.git.repository import Repository


class Client(Protocol):
    TITLE: str
    HOW_TO_WAIT: str
    """Tells the agent how to submit and wait within its shell tool's time limit."""

    def read(self, payload: Payload) -> Signal | None:
        """None for an event that means nothing to sluice."""

    def answer(self, payload: Payload, reply: HookReply, repo: Repository) -> str:
        """What the hook prints."""

    def wake(self, repo: Repository, session: str, outcome: str) -> None:
        """Start a turn in an idle session, if the client has a way. Returns at once."""

    def shows_output(self, working: bool) -> bool:
        """Whether what this process prints now will reach the model."""

    def settings_path(self) -> str:
        """The user's JSON file that holds the hooks."""

    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        """The group of hooks to install for each event."""

    def set_up(self, edits: SettingsEdits) -> None:
        """Add or remove whatever settings the client needs besides the hooks."""
