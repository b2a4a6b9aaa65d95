"""Git's settings for a repository, read once for a whole burst of merges."""

import functools
import os
import time
from collections.abc import Mapping

from sluice.git.process import fields, git
from sluice.git.repository import Repository

Config = Mapping[str, str]
"""Section and key names are in lower case, as git lists them."""


def read(repo: Repository) -> Config:
    """A change in the repository's own file shows at once; one elsewhere, within a second."""
    own = os.stat(os.path.join(repo.common_dir, "config"))
    return _read(repo.common_dir, (own.st_ino, own.st_mtime_ns, int(time.monotonic())))


def is_on(config: Config, key: str) -> bool:
    return config.get(key, "").lower() not in ("", "false", "no", "off", "0")


@functools.lru_cache(maxsize=1)
def _read(common_dir: str, freshness: object) -> Config:
    entries = (entry.partition("\n") for entry in fields(git(common_dir, "config", "-z", "--list")))
    return {key: value if has_value else "true" for key, has_value, value in entries}
