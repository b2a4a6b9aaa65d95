"""`driver.log`: a line for each decision with its reason, and for each fault."""

import os
import time
from contextlib import suppress

from sluice.git.repository import Repository
from sluice.model.durations import rfc3339
from sluice.model.text import plain

_MOST_BYTES = 1 << 20


def write(repo: Repository, message: str) -> None:
    path = os.path.join(repo.state_dir, "driver.log")
    with suppress(OSError):  # a full disk must not stop the queue
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{rfc3339(time.time())} {plain(message)}\n")
        if os.path.getsize(path) > _MOST_BYTES:
            os.replace(path, f"{path}.old")
