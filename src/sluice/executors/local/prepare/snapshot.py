"""A saved copy of some untracked paths of a checkout, which no check writes to.

Copying them back for every run would be slow. So the checkout's own copy is set aside between runs
and compared with the snapshot by each file's ctime, which no program can set. Only what differs is
copied.

FOLDER/files/       the saved paths
       stamps.json  their names, and a stamp for each file and folder in them
"""

import json
import os
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import suppress

from sluice.system.files import remove, write_atomically

Stamps = dict[str, int]
"""By path, folders before what is in them. A file's ctime, or a folder's mode."""
_SPECIAL = 0
"""The stamp of a socket or a pipe, which is never saved."""


class SavedFiles:
    def __init__(self, folder: str, root: str, aside: str) -> None:
        """`aside` holds the working copy while the checkout at `root` is cleaned."""
        self._folder, self._root, self._aside = folder, root, aside
        self._files, self._record = f"{folder}/files", f"{folder}/stamps.json"
        self.paths: list[str] = []
        self._stamps: Stamps = {}
        self.exists = False
        with suppress(OSError, ValueError), open(self._record, "rb") as file:
            (self.paths, self._stamps), self.exists = json.load(file), True

    def save(self, paths: list[str]) -> None:
        """Make the snapshot equal to these paths of the checkout."""
        # With the record gone first, a save that is cut short leaves no snapshot to trust.
        remove(self._record if self.exists else self._folder)
        stamps = {p: s for p, s in _scan(self._root, paths).items() if s != _SPECIAL}
        _mirror(self._root, self._files, wanted=stamps, present=self._stamps)
        self._write(paths, stamps)

    def set_aside(self) -> None:
        remove(self._aside)
        for path in self.paths:
            with suppress(OSError):  # what cannot be moved is copied back instead
                if is_inside(self._root, path):
                    _move(f"{self._root}/{path}", f"{self._aside}/{path}")

    def restore(self) -> None:
        """Put back each path whose place in the checkout is free."""
        present = _scan(self._aside, self.paths)
        try:
            copied = _mirror(self._files, self._aside, wanted=self._stamps, present=present)
        except OSError:
            remove(self._folder)  # it is damaged, and must not fail the next run too
            raise
        if copied:
            self._write(self.paths, _scan(self._aside, self.paths))
        for path in self.paths:
            if self.is_free(path) and os.path.lexists(source := f"{self._aside}/{path}"):
                _move(source, f"{self._root}/{path}")

    def is_free(self, path: str) -> bool:
        return is_inside(self._root, path) and not os.path.lexists(f"{self._root}/{path}")

    def _write(self, paths: list[str], stamps: Stamps) -> None:
        self.paths, self._stamps, self.exists = paths, stamps, True
        os.makedirs(self._folder, exist_ok=True)
        write_atomically(self._record, json.dumps([paths, stamps]).encode())
        # Wait for the file system's clock to tick, or a check's first write might keep its ctime.
        newest = max(stamps.values(), default=0)
        while os.stat(self._record).st_ctime_ns == newest:
            time.sleep(0.002)
            os.utime(self._record)


def is_inside(root: str, path: str) -> bool:
    """Whether only folders, or nothing yet, lie between `root` and `path`: no link, and no file."""
    parts = path.split("/")
    for count in range(len(parts)):
        try:
            if not stat.S_ISDIR(os.lstat(os.path.join(root, *parts[:count])).st_mode):
                return False
        except FileNotFoundError:
            break
    return True


def _scan(base: str, paths: Iterable[str]) -> Stamps:
    stamps, pending = {}, list(paths)
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(f"{base}/{path}")
            if stat.S_ISDIR(mode := status.st_mode):
                stamps[path] = mode
                pending += (f"{path}/{name}" for name in os.listdir(f"{base}/{path}"))
            else:
                is_plain = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
                stamps[path] = status.st_ctime_ns if is_plain else _SPECIAL
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
    return stamps


def _mirror(source: str, target: str, wanted: Stamps, present: Stamps) -> bool:
    """Turn `target`, which holds `present`, into `wanted`. Returns whether anything was copied."""
    stale = set()
    for path, stamp in present.items():
        if path.rpartition("/")[0] in stale:
            stale.add(path)
        elif wanted.get(path) != stamp:
            stale.add(path)
            remove(f"{target}/{path}")
    missing = [path for path in wanted if path in stale or path not in present]
    folders = []
    for path in missing:
        old, new = f"{source}/{path}", f"{target}/{path}"
        if (parent := path.rpartition("/")[0]) not in wanted:
            os.makedirs(f"{target}/{parent}", exist_ok=True)
        if stat.S_ISDIR(mode := os.lstat(old).st_mode):
            os.makedirs(new, exist_ok=True)
            folders.append((new, mode))
        else:
            shutil.copy2(old, new, follow_symlinks=False)
    for folder, mode in reversed(folders):  # last, as one may be read-only
        os.chmod(folder, stat.S_IMODE(mode))
    return bool(missing)


def _move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.rename(source, target)
