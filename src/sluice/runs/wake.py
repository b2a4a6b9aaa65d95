"""Tells a repository's driver that there is news, and starts one if none is listening."""

import os
import stat
import sys


def fifo_path(common_dir: str) -> str:
    return os.path.join(common_dir, "sluice", "wake")


def wake_driver(common_dir: str, start: bool = True) -> bool:
    """Whether a driver was listening. Never waits for one."""
    listening = poke(fifo_path(common_dir))
    if start and not listening and os.path.isdir(common_dir):
        _start_driver(common_dir)
    return listening


def poke(fifo: str) -> bool:
    """Write one byte to a FIFO, if anyone has it open for reading."""
    try:
        pipe = os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        return stat.S_ISFIFO(os.fstat(pipe).st_mode) and os.write(pipe, b".") == 1
    except BlockingIOError:
        return True  # it is full of pokes already
    except BrokenPipeError:
        return False
    finally:
        os.close(pipe)


def command(*args: str) -> list[str]:
    # Without -P, a folder named like a module in the current one would be imported.
    return [sys.executable, "-P", "-m", "sluice", *args]


def _start_driver(common_dir: str) -> None:
    import subprocess

    from sluice.git.process import environment

    subprocess.Popen(
        command("run", "--detached"),
        cwd=common_dir,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
