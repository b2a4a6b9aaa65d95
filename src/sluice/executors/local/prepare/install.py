"""Runs the policy's `install` once for each state of the dependency files, like a Docker layer.

It runs in a folder that holds only those files, so nothing else can have shaped what it leaves.
That folder is at the checkout's own path, which virtual environments write into their scripts.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sluice.executors.local.prepare.snapshot import SavedFiles
from sluice.system.files import remove

LIFE_SECS = 86400
"""Unpinned versions, the user's settings and the toolchain may all have changed by then."""
_MOST_SAVED = 2
_INTERPRETERS = ("node", "python3")
_CANNOT_BE_SAVED = "needs-whole-tree"


class Installs:
    """The saved results of one checkout."""

    def __init__(self, root: str, state_dir: str, say: Callable[[str], None]) -> None:
        self._root, self._say = root, say
        self._home, self._aside = f"{state_dir}/installs", f"{state_dir}/installs-aside"
        self._whole_tree = f"{root}-whole"

    def set_aside(self) -> None:
        """Before the checkout is cleaned."""
        for folder in self._saved()[:1]:
            self._snapshot(folder).set_aside()

    def forget(self) -> None:
        remove(self._home)

    def install(
        self,
        command: str,
        files: Sequence[str],
        env: Mapping[str, str],
        run: Callable[[Mapping[str, str]], int],
    ) -> int:
        """`run` executes `command` at the checkout's path. Returns its exit code."""
        # These differ from run to run, and the result must not.
        env = {k: v for k, v in env.items() if k not in ("SLUICE_BASE", "SLUICE_TARGET")}
        files = sorted({file for file in files if os.path.isfile(f"{self._root}/{file}")})
        folder = f"{self._home}/{self._key(command, files, env)}"
        snapshot = self._snapshot(folder) if self._is_recent(folder) else None
        is_new = not (snapshot and snapshot.exists)
        if snapshot and os.path.exists(f"{folder}/{_CANNOT_BE_SAVED}"):
            return run(env)
        if not snapshot or is_new:
            for old in (folder, *self._saved()[_MOST_SAVED - 1 :]):
                remove(old)
            if not (snapshot := self._make(folder, files, lambda: run(env))):
                self._say("that is tried again with all of the files there, and is not saved")
                if (code := run(env)) == 0:
                    self._mark(folder, _CANNOT_BE_SAVED)
                return code
        if not all(map(snapshot.is_free, snapshot.paths)):
            self._say("a tracked file is in the way of the saved install")
            return run(env)
        if not is_new:
            self._say("the dependency files are unchanged, so the saved install is used")
        snapshot.restore()
        os.utime(folder)
        return 0

    def _make(self, folder: str, files: list[str], run: Callable[[], int]) -> SavedFiles | None:
        with self._root_with_only(files):
            before = self._digest(files)
            if run() or self._digest(files) != before:
                return None
            snapshot = self._snapshot(folder)
            snapshot.save(list(self._added(files)))
            snapshot.set_aside()
        self._mark(folder)
        return snapshot

    @contextmanager
    def _root_with_only(self, files: list[str]) -> Iterator[None]:
        os.rename(self._root, self._whole_tree)
        try:
            os.mkdir(self._root)
            for file in files:
                os.makedirs(os.path.dirname(f"{self._root}/{file}"), exist_ok=True)
                shutil.copy(f"{self._whole_tree}/{file}", f"{self._root}/{file}")
            yield
        finally:
            remove(self._root)
            os.rename(self._whole_tree, self._root)

    def _added(self, files: list[str]) -> Iterator[str]:
        """The topmost paths that are neither `files` nor the folders that hold them."""
        folders = {Path(), *(folder for file in files for folder in Path(file).parents)}
        known = folders | set(map(Path, files))
        for folder in folders:
            paths = (folder / name for name in os.listdir(self._root / folder))
            yield from (str(path) for path in paths if path not in known)

    def _key(self, command: str, files: list[str], env: Mapping[str, str]) -> str:
        # PATH differs from shell to shell, so the key has the programs that it finds instead.
        words = sorted({*re.findall(r"[\w.+-]+", command), *_INTERPRETERS})
        # Sluice's own wrappers lie beside the checkout, and are written anew for each run.
        ours = f"{os.path.dirname(self._root)}/"
        search = os.pathsep.join(f for f in os.get_exec_path(env) if not f.startswith(ours))
        found = filter(None, (shutil.which(word, path=search) for word in words))
        programs = [(os.path.realpath(path), os.path.getmtime(path)) for path in found]
        values = sorted(item for item in env.items() if item[0] not in ("PATH", "SLUICE_RUN"))
        parts = (command, self._root, programs, values, self._digest(files))
        return _hash(ascii(parts).encode())

    def _digest(self, files: list[str]) -> list[tuple[str, bool, str]]:
        paths = ((file, Path(self._root, file)) for file in files)
        return [
            (file, os.access(path, os.X_OK), _hash(path.read_bytes()))
            for file, path in paths
            if path.is_file()
        ]

    def _mark(self, folder: str, *names: str) -> None:
        os.makedirs(folder, exist_ok=True)
        for name in ("made", *names):
            Path(folder, name).touch()

    def _is_recent(self, folder: str) -> bool:
        made = f"{folder}/made"
        return os.path.exists(made) and 0 <= time.time() - os.path.getmtime(made) < LIFE_SECS

    def _saved(self) -> list[str]:
        """The one that was used last comes first."""
        folders = map(str, Path(self._home).glob("*"))
        return sorted(folders, key=os.path.getmtime, reverse=True)

    def _snapshot(self, folder: str) -> SavedFiles:
        return SavedFiles(folder, self._root, self._aside)


def _hash(data: bytes) -> str:
    import hashlib  # slow to import, and a policy with no `install` never needs it

    return hashlib.sha256(data).hexdigest()[:32]
