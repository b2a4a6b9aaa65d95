"""A hook must never print an error, so it records its faults here for `sluice doctor`.

Only the newest fault of each kind is kept.
"""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.system import host

_FOLDER = "hook-faults"


class HookFault(NamedTuple):
    kind: str
    message: str
    client: str
    at: float
    repository: str | None


def record(repo: Repository | None, client: str, error: Exception, kind: str = "internal") -> None:
    """Never raises. `kind` is for an error that has none of its own."""
    from sluice.system.files import write_atomically

    if isinstance(error, SluiceError):
        kind, message = error.kind, error.message
    else:
        message = f"{type(error).__name__}: {error}"
    fault = HookFault(kind, message[:500], client[:60], time.time(), repo and repo.common_dir)
    # The state folder may itself be the problem, so fall back to the user's cache.
    for base in _bases(repo):
        with suppress(OSError):
            if repo and base == repo.state_dir:
                repo.make_state_dir()
            os.makedirs(folder := os.path.join(base, _FOLDER), 0o700, exist_ok=True)
            content = json.dumps({"version": 1, **fault._asdict()}).encode()
            write_atomically(os.path.join(folder, f"{kind}.json"), content)
            return


def read(repo: Repository) -> dict[str, HookFault]:
    """By path: this repository's faults, and those that happened outside any repository."""
    import glob

    found = {}
    for base in _bases(repo):
        for path in sorted(glob.glob(os.path.join(glob.escape(base), _FOLDER, "*.json"))):
            with suppress(OSError, ValueError, LookupError, TypeError), open(path) as file:
                note = json.load(file)
                fault = HookFault(*(note[field] for field in HookFault._fields))
                if fault.repository in (None, repo.common_dir):
                    found[path] = fault._replace(at=float(fault.at), kind=str(fault.kind))
    return found


def _bases(repo: Repository | None) -> list[str]:
    return [repo.state_dir, host.cache_dir()] if repo else [host.cache_dir()]
