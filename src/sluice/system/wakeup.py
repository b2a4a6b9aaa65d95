"""Wakes another process at once, through a FIFO.

A bell is a plain file that names its FIFO. The FIFO is kept out of the git folder, where Claude
Code's sandbox would take it for tampering and rename it.
"""

import os
import stat
from contextlib import suppress

from sluice.system import host, locks


def listen(bell: str) -> int:
    """A descriptor that becomes readable when the bell is rung."""
    fifo = os.path.join(host.cache_dir(), "bells-1", locks.name_for(bell))
    os.makedirs(os.path.dirname(fifo), 0o700, exist_ok=True)
    with suppress(FileExistsError):
        os.mkfifo(fifo)
    if _fifo_of(bell) != os.fsencode(fifo):
        with open(bell, "wb") as file:
            file.write(os.fsencode(fifo))
    # Open for writing too, or it would read as ended whenever no ringer had it open.
    return os.open(fifo, os.O_RDWR | os.O_NONBLOCK)


def leads_to(bell: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.stat(_fifo_of(bell)), os.fstat(descriptor))
    except OSError:
        return False


def remove(bell: str) -> None:
    with suppress(OSError):
        if stat.S_ISFIFO(os.lstat(fifo := _fifo_of(bell)).st_mode):
            os.unlink(fifo)


def wake(bell: str, message: bytes = b".") -> bool:
    """Whether anyone is listening. With no message, that only asks."""
    try:
        pipe = os.open(_fifo_of(bell), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        is_fifo = stat.S_ISFIFO(os.fstat(pipe).st_mode)
        return is_fifo and (not message or os.write(pipe, message) > 0)
    except BlockingIOError:
        return True  # it is full of rings already
    except BrokenPipeError:
        return False
    finally:
        os.close(pipe)


def _fifo_of(bell: str) -> bytes:
    with suppress(OSError), open(bell, "rb") as file:
        return file.read(4096).partition(b"\0")[0]
    return b""
