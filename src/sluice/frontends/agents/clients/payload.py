"""What a client sends a hook, and what the hook replies. These parts are common to all clients."""

import json
from typing import Any, Literal, NamedTuple

from sluice.model.errors import SluiceError

MARKER = "[sluice]"
"""Starts every message to an agent, so that sluice can recognise its own text in a prompt."""
WAKE_UP = f"{MARKER} A submission of yours has ended without landing."

SignalKind = Literal[
    "start",
    "resume",
    "clear",
    "compacted",
    "prompt",
    "stop_blocked",  # the client sent sluice's reason for blocking its stop back as a prompt
    "woken",  # by sluice
    "task_ended",  # a background command or a subagent woke the agent
    "command",  # a shell command is about to run
    "stop",
    "interrupt",
    "file_changed",  # the file that the client watches for sluice has changed
    "changed_folder",
    "end",
]
_MAX_ID = 200
_SOURCES: dict[str, SignalKind] = {"resume": "resume", "clear": "clear", "compact": "compacted"}


class Signal(NamedTuple):
    """A hook event, in terms that are the same for every client."""

    kind: SignalKind
    key: str | None = None
    """Tells one turn from another."""
    key_is_unique: bool = True
    """False where the key is a checksum of the prompt, which an operator may repeat."""
    maybe_retry: bool = False
    """For a stop: a hook may have blocked the stop before this one."""
    tasks: tuple[str, ...] = ()
    """Background tasks: those running at a stop, or the one that ended."""
    may_queue: bool = False
    """For a command: it may put work in the queue from inside a sandbox."""


class HookReply(NamedTuple):
    context: str = ""
    """For the model."""
    message: str = ""
    """For the operator."""
    block_stop: str = ""
    """Why the agent must keep working, or wake up."""


class Payload:
    def __init__(self, raw: bytes) -> None:
        try:
            self.fields: dict[str, Any] = json.loads(raw.decode(errors="replace").lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise bad_payload(f"is not JSON: {error}" if raw.strip() else "is empty") from None
        if not isinstance(self.fields, dict):
            raise bad_payload("is not a JSON object")

    @property
    def event(self) -> str:
        return self.text("hook_event_name")

    @property
    def session(self) -> str:
        if session := self.id("session_id"):
            return session
        raise bad_payload("has no usable session_id")

    def text(self, *path: str) -> str:
        """Empty where it is missing or is not text."""
        value: object = self.fields
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""

    def id(self, name: str) -> str | None:
        return as_id(self.fields.get(name))

    def common_signal(self, ignored: str) -> Signal | None:
        """For the events that every client has. Raises for any other that is not in `ignored`."""
        if self.event == "SessionStart":
            return Signal(_SOURCES.get(self.text("source"), "start"))
        if self.event == "SessionEnd":
            return Signal("end")
        if self.event not in ignored.split():
            raise bad_payload(f"has the unknown event {self.event!r:.60}")
        return None

    def answer(self, reply: HookReply, **specific: object) -> str:
        document: dict[str, object] = {}
        if reply.context:
            specific["additionalContext"] = reply.context
        if specific:
            document["hookSpecificOutput"] = {"hookEventName": self.event, **specific}
        if reply.message:
            # Each client prints a label first, which would push the box's top line aside.
            document["systemMessage"] = f"\n{reply.message}"
        if reply.block_stop:
            document |= {"decision": "block", "reason": reply.block_stop}
        return json.dumps(document) if document else ""


def as_id(value: object) -> str | None:
    usable = isinstance(value, str) and 0 < len(value) <= _MAX_ID and value.isprintable()
    return str(value) if usable else None


def bad_payload(problem: str) -> SluiceError:
    return SluiceError("bad-payload", f"the payload {problem}")


def hook_group(command: str, timeout: int, matcher: str = "", **more: object) -> dict[str, Any]:
    hooks = [{"type": "command", "command": command, "timeout": timeout, **more}]
    return {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}
