"""The few things that any client's hook can tell sluice, and what sluice can say back."""

from typing import Literal, NamedTuple

MARKER = "[sluice]"
"""Begins all that sluice says to an agent, so that it knows its own words in a prompt."""
WAKE_UP = f"{MARKER} A submission of yours has ended without landing."

What = Literal[
    "start",
    "resume",
    "clear",
    "compacted",
    "prompt",
    "bounced",  # the client sent sluice's own bounce back as a prompt
    "woken",  # by sluice
    "task_ended",  # a background command or a subagent woke the agent
    "command",  # a shell command is about to run
    "stop",
    "interrupt",
    "knock",  # the file that the client watches for sluice has changed
    "changed_folder",
    "end",
]


class Signal(NamedTuple):
    what: What
    key: str | None = None
    """Tells one turn from another."""
    key_is_unique: bool = True
    """False where the key is a checksum of the prompt, which an operator may repeat."""
    maybe_retry: bool = False
    """Of a stop: the client does not rule out that a hook bounced the stop before it."""
    tasks: tuple[str, ...] = ()
    """Background tasks: those going at a stop, or the one that ended."""
    may_queue: bool = False
    """Of a command: it may put work in the queue from inside a sandbox."""


class HookReply(NamedTuple):
    context: str = ""
    """For the model."""
    message: str = ""
    """For the operator."""
    bounce: str = ""
    """Why the agent must go on."""
