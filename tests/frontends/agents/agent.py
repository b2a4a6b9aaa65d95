"""Plays a client's hooks in this process, on a clock that the test sets."""

import json
import time

from sluice.frontends.agents import box, drawing, hook, turns
from sluice.frontends.agents.ledger import reading
from sluice.git import repository
from sluice.model.records import Failure, Submission
from sluice.store import opening, submissions

BASE = float(int(time.time()) - 20_000)
"""Tests count seconds from here. It is in the past, so that real commands come after it."""
CLIENTS = ("claude", "codex", "gemini")
_GEMINI_EVENTS = {"UserPromptSubmit": "BeforeAgent", "Stop": "AfterAgent"}


class Agent:
    def __init__(self, project, client="claude", session="s1"):
        self.project, self.client, self.session = project, client, session
        self.repo = repository.find(project.path)
        self.turn, self.text = 0, ""

    def payload(self, event, **fields):
        if self.client == "gemini":
            event = _GEMINI_EVENTS.get(event, event)
        else:
            key = "prompt_id" if self.client == "claude" else "turn_id"
            fields.setdefault(key, f"turn-{self.turn}")
        common = {"session_id": self.session, "cwd": str(self.project.path)}
        return json.dumps({"hook_event_name": event, **common, **fields})

    def fire(self, at, event, **fields):
        said = hook.respond(self.client, self.payload(event, **fields).encode(), BASE + at)
        return said if event == "FileChanged" else json.loads(said or "{}")

    def start(self, at=0, source="startup"):
        return self.fire(at, "SessionStart", source=source)

    def prompt(self, at, text=None):
        self.turn += 1
        self.text = text or f"Question {self.turn}"
        return self.fire(at, "UserPromptSubmit", prompt=self.text)

    def stop(self, at, retry=False, **fields):
        return self.fire(at, "Stop", prompt=self.text, stop_hook_active=retry, **fields)

    def stop_blocked(self, at, reason):
        """What the client does when a hook blocks its stop."""
        if self.client == "gemini":
            self.fire(at, "UserPromptSubmit", prompt=reason)

    def command(self, at, **fields):
        self.fire(at, "PreToolUse", tool_name="Bash", tool_input={"command": "ls"}, **fields)

    def box(self, at):
        return box.document(self.repo, box.read(self.repo, self.session, BASE + at))

    def clock(self, at):
        shown = self.box(at)
        return shown["turn_elapsed_secs"], shown["turn_complete"]

    def rows(self, at):
        return dict(drawing.rows(self.repo, box.read(self.repo, self.session, BASE + at)))

    def turns(self, at):
        with reading(self.repo) as ledger:
            return [*turns.walk(ledger.newest_first(self.session), BASE + at)][::-1]

    def outcome(self, submitted, ended, state="failed", check=False, **fields):
        """Put a submission that has ended into the store."""
        usual = {
            "target": "main",
            "branch": "feature",
            "commit": self.project.tip("HEAD"),
            "session": self.session,
            "failure": Failure("submission", "unit", "1 != 2") if state == "failed" else None,
            "landed_as": "a" * 40 if state == "landed" else None,
            "landed_on": "b" * 40 if state == "landed" else None,
        }
        times = {"submitted": BASE + submitted, "ended": BASE + ended}
        with opening.for_writing(self.repo) as db:
            number = submissions.next_number(db, "check" if check else "submission")
            made = Submission(number, agent="a", host="h", state=state, **times, **usual | fields)
            submissions.TABLE.insert(db, made)
        return made


def context(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def with_remote(project, tmp_path, check):
    """A shared store needs one."""
    project.git("init", "-q", "--bare", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    project.policy(f'[tasks.unit]\nrun = "{check}"\n[branches.main]\nremote = "origin"')
    project.git("push", "-q", "origin", "main")
