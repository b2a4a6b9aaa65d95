"""Keeps the SQLite files of a state folder to one machine.

All who use a write-ahead log must share memory, so they must run on one kernel. Even a reader on
another kernel can corrupt it. File locks do not always cross a network file system or a folder
that a VM shares with its host, so the first writer leaves a claim that names its kernel.
"""

import json
import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from sluice.model.errors import SluiceError
from sluice.system import files, host

FILE = "machine.json"
_WRITING_TAKES = 2.0  # and some file systems keep only whole seconds
_DISKS = "apfs bcachefs btrfs ext2 ext3 ext4 f2fs hfs overlay tmpfs xfs zfs"


class Claim(NamedTuple):
    kernel: str
    systems: list[str]
    """The machine ids seen on that kernel. Each container may have its own."""
    name: str
    on_own_disk: bool
    written: float
    """By the file system's clock."""


def check(folder: str, write: bool) -> None:
    """Refuse a folder that another machine uses. A writer claims it for this one."""
    if not (kernel := host.kernel_id()):
        return  # a sandbox hides it; the hooks and the driver run outside
    path, system = os.path.join(folder, FILE), host.system_id()
    claim, changed = _read(path)
    systems = [system]
    if claim and (claim.kernel == kernel or _has_rebooted(claim, system)):
        if claim.kernel == kernel and system in claim.systems:
            return
        systems = sorted({system, *claim.systems})
    elif claim and changed:
        is_copy = abs(changed - claim.written) > _WRITING_TAKES
        # Only one kernel at a time can have a folder on its own disk.
        if not (is_copy or (claim.on_own_disk and _is_on_own_disk(folder))):
            raise _refusal(path, claim)
    if write:
        own = Claim(kernel, systems, host.name(), _is_on_own_disk(folder), 0.0)
        _write(path, own, is_first=changed is None)
        if changed is None:
            check(folder, write=False)  # another machine may have been quicker


def _has_rebooted(claim: Claim, system: str) -> bool:
    """Machines made from one image may share an id, so the claim must be older than this boot."""
    clock = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
    return system in claim.systems and claim.written < time.time() - time.clock_gettime(clock)


def _is_on_own_disk(folder: str) -> bool:
    import psutil

    inside = os.path.join(os.path.realpath(folder), "")
    kinds = {os.path.join(m.mountpoint, ""): m.fstype for m in psutil.disk_partitions(all=True)}
    nearest = max(filter(inside.startswith, kinds), key=len, default="")
    return kinds.get(nearest) in _DISKS.split()


def _read(path: str) -> tuple[Claim | None, float | None]:
    """The claim, and the time of the file's last change, which no copy can keep."""
    changed = None
    with suppress(FileNotFoundError, ValueError, TypeError), open(path, "rb") as file:
        changed = os.fstat(file.fileno()).st_ctime
        return Claim(**json.load(file)), changed
    return None, changed


def _write(path: str, claim: Claim, is_first: bool) -> None:
    mode = os.stat(os.path.dirname(path)).st_mode & 0o666
    with files.publishing(path, mode, replace=not is_first) as file:
        written = os.fstat(file.fileno()).st_ctime
        file.write(json.dumps(claim._replace(written=written)._asdict()).encode())


def _refusal(path: str, claim: Claim) -> SluiceError:
    return SluiceError(
        "other-machine",
        f"another machine, {claim.name}, uses {os.path.dirname(path)}, and two would corrupt its"
        " SQLite files. Give this machine a clone of its own, and share the queue through"
        f" PostgreSQL. If {claim.name} will never use this folder again, remove {path}",
        ["sluice migrate --help"],
    )
