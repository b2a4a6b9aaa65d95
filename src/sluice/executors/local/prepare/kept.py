"""Carries what the policy's `keep` names from the last run that passed to a later one."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sluice.executors.local.prepare import cargo
from sluice.executors.local.prepare.snapshot import SavedFiles, is_inside
from sluice.git import edits
from sluice.git.checkout import CheckedOut
from sluice.system.files import remove


class KeptFiles:
    def __init__(self, root: str, state_dir: str, patterns: Sequence[str]) -> None:
        self._root, self._patterns = root, list(patterns)
        self._home = Path(state_dir, "kept")
        # Each holds [patterns, commit, paths]: one for the last pass, one for the snapshot.
        self._passed, self._saved = self._home / "passed.json", self._home / "saved.json"
        self._snapshot = SavedFiles(f"{self._home}/snapshot", root, f"{self._home}/aside")

    def note_pass(self, commit: str, parts: Sequence[CheckedOut]) -> None:
        """The files are saved by the next run, when this one's processes are surely gone."""
        if self._patterns:
            self._home.mkdir(exist_ok=True)
            paths = edits.untracked(parts, self._patterns)
            self._passed.write_text(json.dumps([self._patterns, commit, paths]))

    def set_aside(self) -> None:
        """Before the checkout is cleaned."""
        if not self._patterns:
            remove(str(self._home))
            return
        if passed := self._read(self._passed):
            self._saved.unlink(missing_ok=True)
            with suppress(OSError):  # as for a file that cannot be read; nothing is kept then
                self._snapshot.save([path for path in passed[1] if is_inside(self._root, path)])
                self._passed.replace(self._saved)
        self._passed.unlink(missing_ok=True)
        self._snapshot.set_aside()

    def restore(self, parts: Sequence[CheckedOut]) -> None:
        if saved := self._read(self._saved):
            restored = list(filter(self._snapshot.is_free, self._snapshot.paths))
            self._snapshot.restore()
            for path in restored:
                cargo.drop_stale_outputs(Path(self._root, path), parts, since=saved[0])

    def _read(self, record: Path) -> tuple[str, list[str]] | None:
        """The commit and the paths, if they were kept under today's patterns."""
        with suppress(OSError, ValueError):
            patterns, commit, paths = json.loads(record.read_bytes())
            if patterns == self._patterns:
                return commit, paths
        return None
