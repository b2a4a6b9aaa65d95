"""Detects a full disk, on which a failed check says nothing about the code."""

import os
from contextlib import suppress

LEAST_BYTES = 8 * 1024 * 1024
LEAST_FILES = 16


def shortage(*paths: str) -> str | None:
    """A message if the disk under `paths` or the temporary folder is nearly full."""
    for path in (*paths, os.environ.get("TMPDIR", "/tmp")):
        with suppress(OSError):
            disk = os.statvfs(path)
            # A file system with no limit of a kind reports a total of zero.
            no_room = disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_BYTES
            if no_room or (disk.f_files and disk.f_favail < LEAST_FILES):
                return f"the disk that holds {path} is full"
    return None
