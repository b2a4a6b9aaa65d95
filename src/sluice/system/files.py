"""Writes and removes files, and tells whether one has changed."""

import os
from contextlib import suppress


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


def write_atomically(
    path: str,
    content: bytes,
    mode: int | None = None,
    times_ns: tuple[int, int] | None = None,
    sync: bool = False,
) -> None:
    """A reader sees the old content or the new, never a part."""
    try:
        with open(draft := f"{path}.{os.urandom(4).hex()}.draft", "wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if times_ns:
            os.utime(draft, ns=times_ns)
        os.replace(draft, path)
    except BaseException:
        remove(draft)
        raise


def copy_with_times(source: str, target: str) -> None:
    with open(source, "rb") as file:
        status = os.fstat(file.fileno())
        times = (status.st_atime_ns, status.st_mtime_ns)
        write_atomically(target, file.read(), status.st_mode & 0o7777, times)


def read_or_empty(path: str) -> bytes:
    """For a file whose absence, or any trouble with it, means the same as its being empty."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def paths_in(folder: str) -> list[str]:
    """Empty if the folder cannot be read."""
    with suppress(OSError):
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    return []
