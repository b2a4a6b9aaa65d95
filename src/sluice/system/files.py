"""Writes and removes files, and tells whether one has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


def remove(path: str) -> None:
    """Remove a file or a folder, if it is there. Links are not followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(path, 0o700)  # Go's module cache is read-only, for one
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)


def stamp(path: str) -> str | None:
    """A value that changes whenever the file is edited or replaced. None if it is absent."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


@contextmanager
def publishing(path: str, mode: int | None = None, replace: bool = True) -> Iterator[BinaryIO]:
    """A draft to write, which then becomes `path`. A reader never sees a part of it."""
    draft = f"{path}.{os.urandom(6).hex()}.draft"
    try:
        with open(draft, "wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            yield file
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
    finally:
        remove(draft)


def write_atomically(path: str, content: bytes, mode: int | None = None) -> None:
    with publishing(path, mode) as file:
        file.write(content)


def copy_with_times(source: str, target: str) -> None:
    with open(source, "rb") as old, publishing(target) as new:
        status = os.fstat(old.fileno())
        os.fchmod(new.fileno(), status.st_mode & 0o7777)
        new.write(old.read())
        new.flush()
        os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def read_or_empty(path: str, most: int = -1) -> bytes:
    """For a file whose absence, or any trouble with it, means the same as its being empty."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(most)
    return b""


def paths_in(folder: str) -> list[str]:
    """Empty if the folder cannot be read."""
    with suppress(OSError):
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    return []
