"""Gemini CLI."""

import os
import zlib
from typing import TYPE_CHECKING, Any

from sluice.frontends.agents.clients.payload import MARKER, HookReply, Payload, Signal, hook_group
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.frontends.agents.client_settings import SettingsEdits

TITLE = "Gemini CLI"
HOW_TO_WAIT = (
    "`sluice submit` waits for the outcome; run it in the foreground. If it is cut off, the"
    " submission stays queued: go on with `sluice wait`. Nothing can wake you once you stop."
)
_IGNORED_EVENTS = (
    "BeforeTool AfterTool BeforeModel AfterModel BeforeToolSelection PreCompress Notification"
)


def read(payload: Payload) -> Signal | None:
    prompt = payload.text("prompt")
    # Turns have no id here. This tells prompts apart, and is too short to reveal one.
    key = f"{zlib.crc32(prompt.encode(errors='replace')) & 0xFFFF:04x}"
    match payload.event:
        case "BeforeAgent" if prompt.startswith(MARKER):
            return Signal("stop_blocked", key, key_is_unique=False)
        case "BeforeAgent":
            return Signal("prompt", key, key_is_unique=False)
        case "AfterAgent":
            return Signal("stop", key, key_is_unique=False)
    return payload.common_signal(_IGNORED_EVENTS)


def answer(payload: Payload, reply: HookReply, repo: Repository) -> str:
    if reply.block_stop:  # the client would draw a message twice, once in place of the reason
        return payload.answer(reply._replace(message=""))
    # The hook's name is drawn straight after its message.
    return payload.answer(reply._replace(message=reply.message and f"{reply.message}\n"))


def wake(repo: Repository, session: str, outcome: str) -> None:
    """Gemini CLI cannot be woken, so the outcome waits for the next prompt."""


def shows_output(working: bool) -> bool:
    return working


def settings_path() -> str:
    home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
    return os.path.join(home, ".gemini", "settings.json")


def hooks(command: str) -> dict[str, dict[str, Any]]:
    events = ("SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd")
    return dict.fromkeys(events, hook_group(command, 10_000, name="sluice"))


def set_up(edits: "SettingsEdits") -> None:
    if not edits.removing:
        if edits.settings.get("hooksConfig", "enabled") is False:
            edits.notes.append("No hook runs until you set `hooksConfig.enabled` to true.")
        edits.notes.append("Start Gemini CLI again to load the hooks. Give each agent a worktree.")
