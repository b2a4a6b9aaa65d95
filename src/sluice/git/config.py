"""Git's settings for a repository, read once for a whole burst of merges."""

import functools
import os
import time
from collections.abc import Iterable, Mapping

from sluice.git.process import fields, git, version, with_settings
from sluice.git.repository import Repository

Config = Mapping[str, str]
"""Section and key names are in lower case, as git lists them."""

HOOKS_IN_CONFIG = (2, 54)
_OWN_EVENTS = ("reference-transaction", "post-checkout", "post-index-change")


def read(repo: Repository) -> Config:
    """A change in the repository's own file shows at once; one elsewhere, within a second."""
    own = os.stat(os.path.join(repo.common_dir, "config"))
    return _read(repo.common_dir, (own.st_ino, own.st_mtime_ns, int(time.monotonic())))


def is_on(config: Config, key: str) -> bool:
    return config.get(key, "").lower() not in ("", "false", "no", "off", "0")


def settings_in(entries: Iterable[str]) -> dict[str, str]:
    """The keys and values in the entries that `git config -z` prints."""
    parts = (entry.partition("\n") for entry in entries)
    return {key: value if has_value else "true" for key, has_value, value in parts}


def hook_names(keys: Iterable[str]) -> list[str]:
    """The hooks that these settings define. Git runs them whatever core.hooksPath is."""
    sections = (key.removesuffix(".event") for key in keys if key.endswith(".event"))
    return [section.removeprefix("hook.") for section in sections if section.startswith("hook.")]


def without_hooks(repo: Repository) -> dict[str, str]:
    """The variables that keep the user's hooks out of sluice's work on its own refs and files."""
    # Later versions turn hooks off by event. Git 2.54 can do it only by name.
    by_name = version(repo.common_dir, remember=True)[:2] == HOOKS_IN_CONFIG
    names = hook_names(read(repo)) if by_name else _OWN_EVENTS
    off = {f"hook.{name}.enabled": "false" for name in names}
    return with_settings({"core.hooksPath": os.devnull, **off})


@functools.lru_cache(maxsize=1)
def _read(common_dir: str, freshness: object) -> Config:
    return settings_in(fields(git(common_dir, "config", "-z", "--list")))
