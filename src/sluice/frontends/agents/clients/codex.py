"""Codex."""

import os
import time
from typing import TYPE_CHECKING, Any

from sluice.frontends.agents.clients.payload import WAKE_UP, HookReply, Payload, Signal, hook_group
from sluice.frontends.agents.ledger import Event, writing
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.frontends.agents.client_settings import SettingsEdits

TITLE = "Codex"
HOW_TO_WAIT = (
    "`sluice submit` waits for the outcome: poll its session until it exits. Or use"
    " `sluice submit --no-wait` and stop: you are told if it fails. In the sandbox, run git's"
    " add, commit and merge apart from other commands; sluice itself needs no escalation."
)
_IGNORED_EVENTS = "PostToolUse PermissionRequest SubagentStart SubagentStop PreCompact PostCompact"
_FOREGROUND_SECS = 9  # after ten, the shell tool returns and leaves the command running


def read(payload: Payload) -> Signal | None:
    key = payload.id("turn_id")
    subagent = bool(payload.text("agent_id"))
    match payload.event:
        case "PreToolUse":
            return Signal("command", None if subagent else key, may_queue=True)
        case _ if subagent:
            return None
        case "UserPromptSubmit":
            return Signal("woken" if payload.text("prompt").startswith(WAKE_UP) else "prompt", key)
        case "Stop":
            retry = payload.fields.get("stop_hook_active") is not False
            return Signal("stop", key, maybe_retry=retry)
        case "Interrupt":
            return Signal("interrupt", key)
    return payload.common_signal(_IGNORED_EVENTS)


def answer(payload: Payload, reply: HookReply, repo: Repository) -> str:
    return payload.answer(reply)


def wake(repo: Repository, session: str, outcome: str) -> None:
    from sluice.system.processes import spawn_detached

    with writing(repo, timeout=0.5) as ledger:
        # Sent before the commit: if this process is killed, twice is better than never.
        if ledger.append_once(session, Event("outcome.announced", time.time(), key=outcome)):
            spawn_detached(["codex", "queue", f"--thread={session}", f"--message={WAKE_UP}"])


def shows_output(working: bool) -> bool:
    """The model may never read a long command's output. If in doubt, it is told again."""
    import psutil

    return working and time.time() - float(psutil.Process().create_time()) < _FOREGROUND_SECS


def settings_path() -> str:
    folder = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    return os.path.join(folder, "hooks.json")


def hooks(command: str) -> dict[str, dict[str, Any]]:
    # Codex trusts a hook by a hash of all this. Any change here makes every user trust it again.
    return {
        **dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), hook_group(command, 10)),
        **dict.fromkeys(("Interrupt", "SessionEnd"), hook_group(command, 3)),
        "PreToolUse": hook_group(command, 10, matcher="Bash"),
    }


def set_up(edits: "SettingsEdits") -> None:
    from sluice.frontends.agents.clients import codex_sandbox

    codex_sandbox.set_up(edits, os.path.dirname(settings_path()))
    if not edits.removing:
        edits.notes.append(
            "Start `codex` and trust the hooks when it asks. Until then `codex exec` skips them"
            " without a word."
        )
