"""The steps before a run's tasks, in order: check out, copy, install, restore and set up."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from sluice.config import host_settings
from sluice.config.policy import Policy
from sluice.executors.local.checkouts import Checkout
from sluice.executors.local.prepare import copies, links
from sluice.executors.local.prepare.install import Installs
from sluice.executors.local.prepare.kept import KeptFiles
from sluice.git import edits
from sluice.git.checkout import CheckedOut, check_out
from sluice.git.edits import Edit
from sluice.git.process import SKIP_SMUDGE
from sluice.git.repository import Repository
from sluice.runners.protocol import NoVerdict
from sluice.runners.spawn import killing_signal, spawn


class SetupFailed(Exception):
    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Preparation:
    """One commit in one checkout."""

    def __init__(
        self,
        repo: Repository,
        checkout: Checkout,
        rules: Policy,
        commit: str,
        say: Callable[[str], None],
    ) -> None:
        """`say` may raise NoVerdict, to stop a run before its next command."""
        self._repo, self.rules, self._commit, self._say = repo, rules, commit, say
        self._root, self._state_dir = checkout.root, checkout.state_dir
        self.installs = Installs(self._root, self._state_dir, say)
        self._kept = KeptFiles(self._root, self._state_dir, rules.keep)
        self._parts: list[CheckedOut] = []
        self._git_dir_fd: int | None = None
        self.links: dict[str, links.Redirected] = {}
        self.copied: list[str] = []

    def set_up(self, env: Mapping[str, str], with_kept: bool) -> None:
        rules, root, state_dir = self.rules, self._root, self._state_dir
        self._kept.set_aside()
        self.installs.set_aside()
        skip_smudge = host_settings.read().env.get(SKIP_SMUDGE, "0")  # `env` may have the driver's
        self._parts = check_out(self._repo.common_dir, self._commit, root, state_dir, skip_smudge)
        # While it is open, no folder made in its place can have the same inode.
        self._git_dir_fd = os.open(os.path.join(root, ".git"), os.O_RDONLY)
        self.links = links.redirect(self._repo, self._parts, os.path.join(state_dir, "links"))
        self.copied = copies.copy_in(self._repo, rules.copy, root) if rules.copy else []
        if rules.install:
            files = edits.tracked(self._parts, rules.install_paths) + self.copied
            run = partial(self._run, "installing", rules.install)
            if code := self.installs.install(rules.install, files, env, run):
                raise SetupFailed(f"install failed (exit {code})", code)
        if with_kept:
            self._kept.restore(self._parts)
        if rules.setup and (code := self._run("setting up", rules.setup, env)):
            raise SetupFailed(f"setup failed (exit {code})", code)

    def edits(self) -> frozenset[Edit]:
        """What has changed among the tracked files, except those under `rewrites`."""
        found = [edit for edit in edits.edits(self._parts) if not self._is_our_link(edit.path)]
        allowed = set(edits.tracked(self._parts, self.rules.rewrites)) if found else set()
        return frozenset(edit for edit in found if edit.path not in allowed)

    def first_edited(self, found: Iterable[Edit]) -> float:
        """When the first of these was made. A deleted file has left its time on a folder."""
        paths = (Path(self._root, edit.path) for edit in found)
        there = (next(filter(os.path.lexists, (path, *path.parents))) for path in paths)
        return min(path.lstat().st_ctime for path in there)

    def is_intact(self) -> bool:
        if self._git_dir_fd is None:
            return True
        with suppress(OSError):
            now = os.stat(os.path.join(self._root, ".git"))
            return os.path.samestat(os.fstat(self._git_dir_fd), now)
        return False

    def note_pass(self) -> None:
        self._kept.note_pass(self._commit, self._parts)

    def _is_our_link(self, path: str) -> bool:
        full = os.path.join(self._root, path)
        link = self.links.get(path)
        return link is not None and os.path.islink(full) and os.readlink(full) == link.stand_in

    def _run(self, doing: str, command: str, env: Mapping[str, str]) -> int:
        self._say(f"{doing}: {command}")
        try:
            code = spawn(["/bin/sh", "-c", command], self._root, env).wait()
        except ValueError as error:
            raise SetupFailed(f"setup could not be started: {error}") from None
        if signal := killing_signal(code):
            raise NoVerdict(f"setup was ended by {signal}")
        return code
