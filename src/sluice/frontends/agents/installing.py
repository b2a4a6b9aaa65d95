"""Puts sluice's hooks into a client's settings, and takes them out again.

They go into the user's own settings: no other place reaches every worktree, made or yet to be
made, on all the clients.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from sluice.frontends.agents.clients.registry import load_client
from sluice.frontends.agents.json_settings import JsonSettings
from sluice.frontends.agents.settings_file import SettingsFile
from sluice.git.repository import Repository

_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"();&|])++"""
_CALL = re.compile(rf"(?:said=\$\()?({_WORD})( -P -m sluice)? (hook \w+|statusline)(?:$|\); )")


class Hook(NamedTuple):
    """One of sluice's own, and its place in the settings."""

    event: str
    group: int
    place: int
    program: str


class HookInstallation:
    """The edits of one `sluice setup`. None is saved until all have been worked out."""

    def __init__(
        self, name: str, repo: Repository | None, removing: bool, allow_commits: bool = False
    ) -> None:
        self.name = name
        self.client = load_client(name)
        self.repo = repo
        self.state_dir = repo.state_dir if repo else None
        self.removing = removing
        self.allow_commits = allow_commits
        self.program = _program()
        self.notes: list[str] = []
        self._files: list[SettingsFile] = []
        self.settings = JsonSettings(self.open(self.client.settings_path()))

    def carry_out(self) -> list[str]:
        """The files that changed."""
        wanted = {} if self.removing else self.client.hooks(f"{self.program} hook {self.name}")
        kept = set()
        # A hook that is right stays where it is: Codex ties its trust to the position.
        for hook in reversed([*installed(self.settings, self.name)]):
            group = self.settings.items(("hooks", hook.event))[hook.group]
            if group == wanted.get(hook.event) and hook.event not in kept:
                kept.add(hook.event)
            elif len(group["hooks"]) == 1:
                self.settings.remove("hooks", hook.event, hook.group)
            else:
                self.settings.remove("hooks", hook.event, hook.group, "hooks", hook.place)
        for event, group in wanted.items():
            self.settings.include(("hooks", event), group)
        self.client.set_up(self)
        if self.repo and not self.removing:
            self.repo.make_state_dir()  # a sandbox can be let into it, but cannot create it
        return [file.path for file in self._files if file.save()]

    def open(self, path: str) -> SettingsFile:
        self._files.append(SettingsFile(path))
        return self._files[-1]

    def note(self, text: str) -> None:
        """Something that the operator should know or do."""
        self.notes.append(text)

    def is_ours(self, command: object, arguments: str) -> bool:
        return program_of(command, arguments) is not None

    def is_state_dir(self, path: object) -> bool:
        """Of this repository or of any other: without the hooks, none needs to stay open."""
        return isinstance(path, str) and (path == self.state_dir or path.endswith(".git/sluice"))


def installed(settings: JsonSettings, name: str) -> Iterator[Hook]:
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in _objects(groups):
            for place, hook in _objects(group.get("hooks")):
                if program := program_of(hook.get("command"), f"hook {name}"):
                    yield Hook(event, number, place, program)


def program_of(command: object, arguments: str) -> str | None:
    """The program that a command line starts, if the line is one that `setup` writes."""
    call = _CALL.match(command) if isinstance(command, str) else None
    if not call or call[3] != arguments:
        return None
    program = shlex.split(call[1])[0]
    return program if call[2] or os.path.basename(program) == "sluice" else None


def _objects(value: object) -> list[tuple[int, dict[str, Any]]]:
    listed = enumerate(value) if isinstance(value, list) else ()
    return [(index, item) for index, item in listed if isinstance(item, dict)]


def _program() -> str:
    """An absolute path, as a client's PATH may differ. A link is kept: it outlasts upgrades."""
    if os.path.basename(sys.argv[0]) == "sluice":
        return shlex.quote(os.path.abspath(sys.argv[0]))
    return f"{shlex.quote(sys.executable)} -P -m sluice"
