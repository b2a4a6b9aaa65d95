"""Codex."""

import os
import time
from typing import TYPE_CHECKING, Any

from sluice.frontends.agents import ledger
from sluice.frontends.agents.clients import payload as shared
from sluice.frontends.agents.clients.payload import Payload, group
from sluice.frontends.agents.events import Event
from sluice.frontends.agents.signals import WAKE_UP, HookReply, Signal
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.frontends.agents.installing import HookInstallation

TITLE = "Codex"
HOW_TO_WAIT = (
    "`sluice submit` waits for the outcome: poll its session until it exits. Or use"
    " `sluice submit --no-wait` and stop: you are told if it fails. In the sandbox, run git's"
    " add, commit and merge apart from other commands; sluice itself needs no escalation."
)
_OTHER_EVENTS = "PostToolUse PermissionRequest SubagentStart SubagentStop PreCompact PostCompact"
_ATTENDED_SECS = 9  # after ten, the shell tool returns and leaves the command running


def read(payload: Payload) -> Signal | None:
    key = payload.id("turn_id")
    subagent = bool(payload.text("agent_id"))
    match payload.event:
        case "PreToolUse":
            return Signal("command", None if subagent else key, may_queue=True)
        case _ if subagent:
            return None
        case "SessionStart":
            return payload.session_start()
        case "UserPromptSubmit":
            return Signal("woken" if payload.text("prompt").startswith(WAKE_UP) else "prompt", key)
        case "Stop":
            retry = payload.fields.get("stop_hook_active") is not False
            return Signal("stop", key, maybe_retry=retry)
        case "Interrupt":
            return Signal("interrupt", key)
        case "SessionEnd":
            return Signal("end")
    payload.ignore(_OTHER_EVENTS)
    return None


def answer(payload: Payload, reply: HookReply, repo: Repository) -> str:
    return shared.answer(payload, reply)


def wake(repo: Repository, session: str, outcome: str) -> None:
    from sluice.system.processes import spawn_detached

    with ledger.writing(repo, timeout=0.5) as book:
        first = book.append_once(session, Event("outcome.announced", time.time(), key=outcome))
    if first:
        spawn_detached(["codex", "queue", f"--thread={session}", f"--message={WAKE_UP}"])


def shows_output(working: bool) -> bool:
    """Nothing tells whether the model polled a long command. Better told twice than never."""
    import psutil

    return working and time.time() - float(psutil.Process().create_time()) < _ATTENDED_SECS


def settings_path() -> str:
    folder = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    return os.path.join(folder, "hooks.json")


def hooks(command: str) -> dict[str, dict[str, Any]]:
    # Codex trusts a hook by a hash of all this. Any change here makes every user trust it again.
    return {
        **dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), group(command, 10)),
        **dict.fromkeys(("Interrupt", "SessionEnd"), group(command, 3)),
        "PreToolUse": group(command, 10, matcher="Bash"),
    }


def set_up(installation: "HookInstallation") -> None:
    from sluice.frontends.agents.clients import codex_sandbox

    codex_sandbox.set_up(installation, os.path.dirname(settings_path()))
    if not installation.removing:
        installation.note(
            "Start `codex` and trust the hooks when it asks. Until then `codex exec` skips them"
            " without a word."
        )
