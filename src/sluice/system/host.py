"""This machine: its name, its ids and sluice's folders on it."""

import os
import sys

from sluice.system.files import read_or_empty

_IS_MACOS = sys.platform == "darwin"


def name() -> str:
    """For display: it can change, and two hosts can have the same."""
    return os.environ.get("SLUICE_HOST") or os.uname().nodename


def kernel_id() -> str:
    """Containers share it, and a VM has its own. Empty where it cannot be read."""
    return (
        system_id()
        if _IS_MACOS
        else os.fsdecode(read_or_empty("/proc/sys/kernel/random/boot_id", 100).strip())
    )


def system_id() -> str:
    """Survives a reboot. Empty where there is none, as in many containers."""
    if not _IS_MACOS:
        return os.fsdecode(read_or_empty("/etc/machine-id", 100).strip())
    try:
        # The moment when this Mac was set up. Its UUID takes ctypes, which is slow to import.
        return str(os.stat("/var/db/.AppleSetupDone").st_mtime_ns)
    except OSError:
        return ""


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cache_dir() -> str:
    return _folder("XDG_CACHE_HOME", "~/.cache")


def checkouts_dir() -> str:
    """A place with no dot folder in its path, under which Express and others refuse to read files.

    It is never in /tmp or /var/tmp. Any user could put a node_modules there for tools to find.
    """
    places = [os.path.join(cache_dir(), "checkouts-2")]
    if os.access(home := os.path.expanduser("~"), os.W_OK):
        usual = "Library/Caches/sluice/checkouts-2" if _IS_MACOS else "sluice-checkouts"
        places.append(os.path.join(home, usual))
    places = [os.path.realpath(place) for place in places]
    return next((place for place in places if "/." not in place), places[0])


def config_dir() -> str:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def _folder(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    # The XDG specification says to ignore a relative path.
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "sluice")
