"""Wakes another process at once, through a FIFO.

An address is a plain file that names the FIFO. The FIFO is kept out of the git folder, where
Claude Code's sandbox would take it for tampering and rename it.
"""

import os
import stat
from contextlib import suppress

from sluice.system import files, host, locks


def listen(address: str) -> int:
    """A descriptor that becomes readable when someone calls `wake`."""
    fifo = os.path.join(host.cache_dir(), "bells-1", locks.name_for(address))
    os.makedirs(os.path.dirname(fifo), 0o700, exist_ok=True)
    with suppress(FileExistsError):
        os.mkfifo(fifo)
    if _fifo_of(address) != os.fsencode(fifo):
        with open(address, "wb") as file:
            file.write(os.fsencode(fifo))
    # Open for writing too, or it would read as ended whenever no writer had it open.
    return os.open(fifo, os.O_RDWR | os.O_NONBLOCK)


def leads_to(address: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.stat(_fifo_of(address)), os.fstat(descriptor))
    except OSError:
        return False


def remove(address: str) -> None:
    with suppress(OSError):
        if stat.S_ISFIFO(os.lstat(fifo := _fifo_of(address)).st_mode):
            os.unlink(fifo)


def wake(address: str, message: bytes = b".") -> bool:
    """Whether anyone is listening. An empty message only checks, and wakes nobody."""
    try:
        pipe = os.open(_fifo_of(address), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        is_fifo = stat.S_ISFIFO(os.fstat(pipe).st_mode)
        return is_fifo and (not message or os.write(pipe, message) > 0)
    except BlockingIOError:
        return True  # the FIFO is full of unread wake-ups
    except BrokenPipeError:
        return False
    finally:
        os.close(pipe)


def _fifo_of(address: str) -> bytes:
    return files.read_or_empty(address, 4096).partition(b"\0")[0]
