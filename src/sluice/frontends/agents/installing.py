"""Puts sluice's hooks into a client's settings, and takes them out again.

They go into the user's own settings: on all three clients, that is the only place that applies to
every present and future worktree.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sluice.frontends.agents.client_settings import JsonSettings, SettingsEdits, program_of
from sluice.frontends.agents.clients.registry import load_client
from sluice.git.repository import Repository


class Hook(NamedTuple):
    """One of sluice's own, and its place in the settings."""

    event: str
    group: int
    place: int
    program: str


class HookInstallation:
    """One `sluice setup`."""

    def __init__(
        self, name: str, repo: Repository | None, removing: bool, allow_commits: bool
    ) -> None:
        self._name, self._repo, self.client = name, repo, load_client(name)
        state_dir = repo.state_dir if repo else None
        self._edits = SettingsEdits(self.client.settings_path(), state_dir, removing, allow_commits)
        self.notes = self._edits.notes

    def apply(self) -> list[str]:
        """Returns the files that changed."""
        edits, settings = self._edits, self._edits.settings
        wanted = {} if edits.removing else self.client.hooks(f"{edits.program} hook {self._name}")
        kept = set()
        # A correct hook stays where it is: Codex ties its trust to the position.
        for hook in reversed([*installed(settings, self._name)]):
            group = settings.items(("hooks", hook.event))[hook.group]
            if group == wanted.get(hook.event) and hook.event not in kept:
                kept.add(hook.event)
            elif len(group["hooks"]) == 1:
                settings.remove("hooks", hook.event, hook.group)
            else:
                settings.remove("hooks", hook.event, hook.group, "hooks", hook.place)
        for event, group in wanted.items():
            settings.include(("hooks", event), group)
        self.client.set_up(edits)
        if self._repo and not edits.removing:
            self._repo.make_state_dir()  # a sandbox can be let into it, but cannot create it
        return [file.path for file in edits.files if file.save()]


def installed(settings: JsonSettings, name: str) -> Iterator[Hook]:
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in _objects(groups):
            for place, hook in _objects(group.get("hooks")):
                if program := program_of(hook.get("command"), f"hook {name}"):
                    yield Hook(event, number, place, program)


def _objects(value: object) -> list[tuple[int, dict[str, Any]]]:
    listed = enumerate(value) if isinstance(value, list) else ()
    return [(index, item) for index, item in listed if isinstance(item, dict)]
