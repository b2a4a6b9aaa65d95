"""Takes out of the environment what an agent's shell has set for git, and keeps the user's own."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

Setting = tuple[str, str]

# With this, git cannot start ssh. No user wants that, so it shows that a client has been at work.
_NO_SSH = ("core.sshCommand", "")
# Gemini CLI adds these after the user's own settings, and again in each shell within a shell.
_SETTINGS = (
    _NO_SSH,
    ("credential.helper", ""),
    ("core.fsmonitor", ""),
    ("core.hooksPath", ""),
    ("core.pager", "cat"),
    ("core.editor", ""),
    ("sequence.editor", ""),
)
_VARIABLES = (
    ("GIT_CONFIG_SYSTEM", os.devnull),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("DBUS_SESSION_BUS_ADDRESS", ""),  # which hides the keyring from credential helpers
)
_NUMBERED = ("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")


def removed(env: Mapping[str, str]) -> Mapping[str, str]:
    last_first = settings_of(env)[::-1]
    if _NO_SSH not in last_first:
        return env
    for setting in _SETTINGS * last_first.count(_NO_SSH):
        with suppress(ValueError):
            last_first.remove(setting)
    kept = (item for item in env.items() if item not in _VARIABLES)
    others = {name: value for name, value in kept if not name.startswith(_NUMBERED)}
    return others | as_variables(last_first[::-1])


def settings_of(env: Mapping[str, str]) -> list[Setting]:
    """Those that are given to git through GIT_CONFIG_COUNT."""
    count, (key, value) = env.get("GIT_CONFIG_COUNT", ""), _NUMBERED
    numbers = range(int(count) if count.isdecimal() else 0)
    return [(env.get(f"{key}{n}", ""), env.get(f"{value}{n}", "")) for n in numbers]


def as_variables(settings: Sequence[Setting]) -> dict[str, str]:
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, setting in enumerate(settings):
        env.update(zip((f"{name}{number}" for name in _NUMBERED), setting, strict=True))
    return env
