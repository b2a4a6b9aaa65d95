"""Claude Code."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sluice.frontends.agents.clients.payload import (
    WAKE_UP,
    HookReply,
    Payload,
    Signal,
    as_id,
    hook_group,
)
from sluice.git.repository import Repository

if TYPE_CHECKING:
    from sluice.frontends.agents.client_settings import SettingsEdits

TITLE = "Claude Code"
HOW_TO_WAIT = (
    "`sluice submit` waits for the outcome: give it a Bash timeout of 600000, or run it in the"
    " background. Or use `sluice submit --no-wait` and stop: you are woken if it fails."
)
_IGNORED_EVENTS = (
    "PostToolUse PostToolUseFailure PermissionRequest Notification SubagentStart SubagentStop"
    " PreCompact PostCompact"
)


def read(payload: Payload) -> Signal | None:
    key = payload.id("prompt_id")
    subagent = bool(payload.text("agent_id"))
    match payload.event:
        case "PreToolUse":
            # The sandbox is off by default, so only a command that names sluice counts.
            may_queue = "sluice" in payload.text("tool_input", "command")
            return Signal("command", None if subagent else key, may_queue=may_queue)
        case "CwdChanged":
            return Signal("changed_folder")
        case _ if subagent:
            return None
        case "UserPromptSubmit":
            return _prompt(payload.text("prompt"), key)
        case "Stop":
            retry = payload.fields.get("stop_hook_active") is not False
            return Signal("stop", key, maybe_retry=retry, tasks=_background_tasks(payload))
        case "StopFailure":
            return Signal("interrupt", key)
        case "FileChanged":
            return Signal("file_changed")
    return payload.common_signal(_IGNORED_EVENTS)


def answer(payload: Payload, reply: HookReply, repo: Repository) -> str:
    if payload.event == "FileChanged":
        return reply.block_stop  # the hook's command turns any output into a wake-up
    watched = _watched_file(repo, payload.session)
    with suppress(OSError):  # without this file, a session gets outcomes at its next prompt
        if payload.event == "SessionEnd":
            os.unlink(watched)
        elif payload.event in ("SessionStart", "CwdChanged"):  # each `cd` drops the watch
            os.makedirs(os.path.dirname(watched), exist_ok=True)
            open(watched, "a").close()
            return payload.answer(reply, watchPaths=[watched])
    return payload.answer(reply)


def wake(repo: Repository, session: str, outcome: str) -> None:
    """Claude Code then runs the `FileChanged` hook, which decides whether to wake the agent."""
    with open(_watched_file(repo, session), "w") as file:
        file.write(outcome)


def shows_output(working: bool) -> bool:
    return True  # a command that outlives its turn starts another when it ends


def settings_path() -> str:
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    return os.path.join(folder, "settings.json")


def hooks(command: str) -> dict[str, dict[str, Any]]:
    events = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd")
    # Only exit code 2 wakes a session, but `sluice hook` itself always exits 0.
    waking = f'said=$({command}); [ -z "$said" ] || {{ echo "$said" >&2; exit 2; }}'
    return {
        **dict.fromkeys(events, hook_group(command, 10)),
        "CwdChanged": hook_group(command, 10),
        "PreToolUse": hook_group(command, 10, matcher="Bash"),
        "FileChanged": hook_group(waking, 10, asyncRewake=True),
    }


def set_up(edits: "SettingsEdits") -> None:
    from sluice.frontends.agents.client_settings import program_of

    settings, command = edits.settings, f"{edits.program} statusline"
    current = settings.get("statusLine")
    ours = isinstance(current, dict) and program_of(current.get("command"), "statusline")
    if edits.removing:
        if ours:
            settings.remove("statusLine")
    elif current is None or (ours and current["command"] != command):
        settings.put("statusLine", {"type": "command", "command": command, "refreshInterval": 2})
    elif not ours:
        edits.notes.append(f"Your status line is kept. It can pipe its input to `{command}`.")

    roots = ("sandbox", "filesystem", "allowWrite")
    if edits.removing:
        settings.discard(roots, edits.is_state_dir)
        return
    if edits.state_dir:
        settings.include(roots, edits.state_dir)
    if settings.get("disableAllHooks"):
        edits.notes.append("No hook runs until you turn `disableAllHooks` off.")
    edits.notes.append("Start Claude Code again to load the hooks.")


def _prompt(prompt: str, key: str | None) -> Signal:
    if not prompt.startswith("<task-notification>"):
        return Signal("prompt", key)
    task = as_id(prompt.partition("<task-id>")[2].partition("</task-id>")[0])
    if task is None and WAKE_UP in prompt:
        return Signal("woken", key)
    return Signal("task_ended", key, tasks=(task,) if task else ())


def _background_tasks(payload: Payload) -> tuple[str, ...]:
    tasks = payload.fields.get("background_tasks")
    listed = tasks[:100] if isinstance(tasks, list) else []
    return tuple(filter(None, (as_id(task.get("id")) for task in listed if isinstance(task, dict))))


def _watched_file(repo: Repository, session: str) -> str:
    return os.path.join(repo.state_dir, "bells", session.encode().hex()[-120:])
