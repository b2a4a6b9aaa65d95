"""A check's environment while it is built: variables, and the files and wrappers they name."""

import json
import os
import shlex
import shutil
from functools import cached_property

from sluice.executors.local.checkouts import Checkout
from sluice.git import repository, worktrees
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.model.jobs import Job
from sluice.system.files import read_or_empty

# A wrapper first takes its own folder off PATH. Otherwise it and a version manager's shim, which
# also looks for the next program of its name, would call each other for ever. If a check has
# replaced PATH, it runs the program that was found when the run began.
_WRAPPER = """#!/bin/sh
own={folder}: program={found}
case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}} program={name} ;; esac
{lines}
exec "$program" "$@"
"""


class Environment:
    def __init__(self, repo: Repository, job: Job, checkout: Checkout, env: dict[str, str]) -> None:
        self.repo, self.job, self.checkout, self.vars = repo, job, checkout, env
        self.worktrees = Worktrees(repo.common_dir)
        self.home = env.get("HOME") or os.path.expanduser("~")
        self.path = env.get("PATH", os.defpath).split(os.pathsep)
        self._folder = os.path.join(checkout.folder, "sluice-env")
        self._program_folders: set[str] = set()

    @cached_property
    def worktree_roots(self) -> list[str]:
        """This starts git, so ask only when there is a reason to."""
        return worktrees.roots(self.repo)

    def in_checkout(self, path: str) -> str | None:
        """The checkout's counterpart of a path in a worktree."""
        found = self.worktrees.split(path)
        return self.checkout.root + found[1] if found else None

    def user_folder(self, variable: str, *usual: str) -> str:
        """The folder that a variable names, or else the usual one, taken from the home."""
        return self.vars.get(variable) or os.path.join(self.home, *usual)

    def find_program(self, name: str) -> str | None:
        return shutil.which(name, path=os.pathsep.join(self.path))

    def make_folder(self, name: str) -> str:
        os.makedirs(folder := os.path.join(self._folder, name), exist_ok=True)
        return folder

    def add_program(self, group: str, name: str, script: str) -> None:
        """Put a script before every other program of that name. Each group has a folder."""
        write(path := os.path.join(self._program_folder(group), name), script)
        os.chmod(path, 0o755)

    def wrap(self, group: str, name: str, lines: str) -> None:
        """Have these shell lines run before `$program`, if it is on PATH. They may change "$@"."""
        if found := self.find_program(name):
            words = {"folder": self._program_folder(group), "found": found, "name": name}
            quoted = {key: shlex.quote(word) for key, word in words.items()}
            self.add_program(group, name, _WRAPPER.format(lines=lines, **quoted))

    def finish(self) -> dict[str, str]:
        return self.vars | {"PATH": os.pathsep.join([*sorted(self._program_folders), *self.path])}

    def _program_folder(self, group: str) -> str:
        self._program_folders.add(folder := self.make_folder(f"{group}-bin"))
        return folder


def read(path: str, most: int = -1) -> str:
    """A file's text; empty if it cannot be read."""
    return os.fsdecode(read_or_empty(path, most))


def write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))


def toml_value(value: object) -> str:
    """For strings, numbers, booleans and lists of them. tomlkit is too slow to import."""
    return json.dumps(value, ensure_ascii=False, default=str)


class Worktrees:
    """Tells which paths are in a worktree of the repository, without starting git."""

    def __init__(self, common_dir: str) -> None:
        self._common_dir = os.path.realpath(common_dir)
        self._roots: dict[str, str | None] = {os.sep: None}

    def contain(self, path: str) -> bool:
        return self.split(path) is not None

    def split(self, path: str) -> tuple[str, str] | None:
        """The root of the worktree that holds `path`, and the rest: nothing, or from a slash on."""
        if os.path.isabs(path):
            # As written too: a virtual environment in a worktree may be a link to elsewhere.
            for form in (os.path.realpath(path), os.path.normpath(os.sep + path.strip(os.sep))):
                if root := self._root_above(form):
                    return root, form.removeprefix(root)
        return None

    def _root_above(self, folder: str) -> str | None:
        if folder not in self._roots:
            found = folder if self._is_root(folder) else self._root_above(os.path.dirname(folder))
            self._roots[folder] = found
        return self._roots[folder]

    def _is_root(self, folder: str) -> bool:
        try:
            has_git = os.path.exists(os.path.join(folder, ".git"))
            return has_git and repository.find(folder).common_dir == self._common_dir
        except (SluiceError, OSError):
            return False
