"""Opens Codex's sandbox just far enough for an agent to submit.

Only the state folder is made writable. A commit would also need the worktree's own git folder,
whose `commondir` file can point git at any hooks and settings, and `refs`, which holds the target.
So commits are left to Codex's approvals, or to a rule that the operator asks for.
"""

import os
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sluice.frontends.agents.client_settings import SettingsEdits, SettingsFile

_TABLE, _ROOTS = "sandbox_workspace_write", "writable_roots"
_RULES = """\
# Written by `sluice setup codex --allow-commits`, and removed by `sluice setup codex --remove`.
prefix_rule(pattern = ["git", ["add", "commit", "merge"]], decision = "allow")
"""


def set_up(edits: SettingsEdits, home: str) -> None:
    file = edits.open(os.path.join(home, "config.toml"))
    try:
        config = tomlkit.parse(file.text)
    except TOMLKitError as error:
        file.refuse(f"is not valid TOML: {error}")
    if edits.removing:
        _revoke(edits, config, file)
    elif edits.state_dir:
        _allow(edits, config, file, edits.state_dir)
    else:
        edits.notes.append("Run this in each repository too, so that the sandbox can submit there.")
    if config.unwrap() != tomlkit.parse(file.text).unwrap():
        # The file keeps its ending: tomlkit would leave the blank line that it puts above a table.
        ending = file.text[len(file.text.rstrip("\n")) :] if file.text else "\n"
        edited = tomlkit.dumps(config).rstrip("\n")
        file.text = edited and edited + ending

    rules = edits.open(os.path.join(home, "rules", "sluice.rules"))
    if edits.removing:
        rules.delete = True
    elif edits.allow_commits:
        rules.text = _RULES
        edits.notes.append(
            "In every repository, Codex now runs `git add`, `git commit` and `git merge`, and the"
            " git hooks that they call, outside its sandbox."
        )
    elif not rules.text:
        edits.notes.append(
            "Codex asks before it commits, because its sandbox keeps .git read-only. For agents"
            " that nobody attends: sluice setup codex --allow-commits"
        )


def _allow(edits: SettingsEdits, config: Any, file: SettingsFile, state_dir: str) -> None:
    if profile := config.get("default_permissions"):
        edits.notes.append(
            f"Your permission profile {profile} overrides {_ROOTS}. Add this to its `filesystem`"
            f' table: {tomlkit.item(state_dir).as_string()} = "write"'
        )
    elif state_dir not in _roots(config, file):
        config.setdefault(_TABLE, {}).setdefault(_ROOTS, []).append(state_dir)


def _revoke(edits: SettingsEdits, config: Any, file: SettingsFile) -> None:
    for root in filter(edits.is_state_dir, _roots(config, file)):
        config[_TABLE][_ROOTS].remove(root)
        if not config[_TABLE][_ROOTS]:
            del config[_TABLE][_ROOTS]
        # Comments under a table's heading would go with it.
        if not config[_TABLE] and tomlkit.dumps(config).count("#") == _hashes_without(config):
            del config[_TABLE]


def _hashes_without(config: Any) -> int:
    trial = tomlkit.parse(tomlkit.dumps(config))
    trial.pop(_TABLE, None)
    return tomlkit.dumps(trial).count("#")


def _roots(config: Any, file: SettingsFile) -> list[object]:
    table = config.unwrap().get(_TABLE, {})
    roots = table.get(_ROOTS, []) if isinstance(table, dict) else None
    if not isinstance(roots, list):
        file.refuse(f"has a `{_TABLE}.{_ROOTS}` that is not a list")
    return roots
