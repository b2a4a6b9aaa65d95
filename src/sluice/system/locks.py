"""File locks, which the kernel releases when their last holder dies."""

import fcntl
import io
import os
import zlib


def acquire(path: str) -> int | None:
    """A descriptor that holds the lock, or None if it is taken. Creates the file."""
    lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(lock)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return lock


def wait_for(path: str) -> io.FileIO:
    """Blocks until it has the lock. Closing the file releases it."""
    file = io.FileIO(path, "a")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_held(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            # Shared, so that two who ask at once do not see each other.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def name_for(key: str) -> str:
    """A short file name for any text. Checksums will do, and hashlib is slow to import."""
    data = os.fsencode(key)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
