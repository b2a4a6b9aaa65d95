"""The parts of the hook protocol that all three clients share."""

import json
from typing import Any

from sluice.frontends.agents.signals import HookReply, Signal, What
from sluice.model.errors import SluiceError

_MOST_ID = 200
_SOURCES: dict[str, What] = {"resume": "resume", "clear": "clear", "compact": "compacted"}


class Payload:
    def __init__(self, raw: bytes) -> None:
        try:
            self.fields: dict[str, Any] = json.loads(raw.decode(errors="replace").lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise bad(f"is not JSON: {error}" if raw.strip() else "is empty") from None
        if not isinstance(self.fields, dict):
            raise bad("is not a JSON object")

    @property
    def event(self) -> str:
        return self.text("hook_event_name")

    @property
    def session(self) -> str:
        if session := self.id("session_id"):
            return session
        raise bad("has no usable session_id")

    def text(self, *path: str) -> str:
        """Empty where it is missing or is not text."""
        value: object = self.fields
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, str) else ""

    def id(self, name: str) -> str | None:
        return as_id(self.fields.get(name))

    def session_start(self) -> Signal:
        return Signal(_SOURCES.get(self.text("source"), "start"))

    def ignore(self, known: str) -> None:
        """Let pass one of the client's other events, and refuse anything else."""
        if self.event not in known.split():
            raise bad(f"has the unknown event {self.event!r:.60}")


def as_id(value: object) -> str | None:
    usable = isinstance(value, str) and 0 < len(value) <= _MOST_ID and value.isprintable()
    return str(value) if usable else None


def bad(problem: str) -> SluiceError:
    return SluiceError("bad-payload", f"the payload {problem}")


def answer(payload: Payload, reply: HookReply, **specific: object) -> str:
    document: dict[str, object] = {}
    if reply.context:
        specific["additionalContext"] = reply.context
    if specific:
        document["hookSpecificOutput"] = {"hookEventName": payload.event, **specific}
    if reply.message:
        # Each client puts a label first, which would push the top of the box out of line.
        document["systemMessage"] = f"\n{reply.message}"
    if reply.bounce:
        document |= {"decision": "block", "reason": reply.bounce}
    return json.dumps(document) if document else ""


def group(command: str, timeout: int, matcher: str = "", **more: object) -> dict[str, Any]:
    hooks = [{"type": "command", "command": command, "timeout": timeout, **more}]
    return {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}
