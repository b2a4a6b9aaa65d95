"""Runs at the start of a check's Python, and has it import from the checkout, not a worktree.

A copy is put on PYTHONPATH, beside a file `roots` that names the checkout and then the worktrees.
That Python may be as old as 2.7, so the types are in comments, and nothing new is imported.
"""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


class Paths:
    def __init__(self, checkout, worktrees):
        # type: (str, list[str]) -> None
        self._checkout = checkout
        self._pool = os.path.dirname(os.path.dirname(checkout)) + "/"
        self._worktrees = set(worktrees)
        # Python's own files stay where they are, even if that is in a worktree.
        own = [sys.prefix, getattr(sys, "base_prefix", None), sys.modules["site"].USER_SITE]
        self._own = {os.path.realpath(folder) for folder in own if folder}
        self._real_folders = {}  # type: dict[str, str]

    def moved(self, path):
        # type: (str) -> str
        """The checkout's counterpart of a path in a worktree or another checkout."""
        if not os.path.isabs(path):
            return path
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        real = os.path.normpath(os.path.join(self._real_folders[folder], name))
        above = real = os.path.realpath(real) if os.path.islink(real) else real
        # Setuptools' strict mode makes a folder that no commit has. Only the links in it move.
        if "/__editable__." in real:
            return path
        while above.strip("/") and above not in self._own and above != self._checkout:
            if above in self._worktrees or self._is_checkout(above):
                return self._checkout + real[len(above) :]
            above = os.path.dirname(above)
        return path

    def move_within(self, value):
        # type: (Any) -> Any
        """The same for each path in a list or a dictionary, which is changed in place."""
        if isinstance(value, str):
            return self.moved(value)
        if isinstance(value, list):
            value[:] = [self.move_within(item) for item in value]
        elif isinstance(value, dict):
            value.update({key: self.move_within(item) for key, item in value.items()})
        return value

    def _is_checkout(self, folder):
        # type: (str) -> bool
        if not folder.startswith(self._pool):
            return False
        parts = folder[len(self._pool) :].split("/")
        return len(parts) == 2 and parts[1].endswith("-" + parts[0])


def move_search_path(paths):
    # type: (Paths) -> None
    # `setup.py develop` keeps a package's metadata in the worktree, and its commands need it. So
    # that folder stays too, and the path hook sees to it that no module comes from there.
    develops = any(os.path.exists(os.path.join(entry, "easy-install.pth")) for entry in sys.path)
    may_stay = develops and "_frozen_importlib_external" in sys.modules
    entries = []
    for entry in sys.path:
        moved = paths.moved(entry)
        entries.append(moved)
        if may_stay and moved != entry and has_metadata(entry):
            entries.append(entry)
    sys.path[:] = entries


def has_metadata(entry):
    # type: (str) -> bool
    return os.path.isdir(entry) and any(name.endswith(".egg-info") for name in os.listdir(entry))


def move_what_is_remembered(paths):
    # type: (Paths) -> None
    """By .pth files that ran code: the folders of namespace packages, and setuptools' tables."""
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        for key in ("MAPPING", "NAMESPACES") if name.startswith("__editable__") else ("__path__",):
            paths.move_within(known.get(key))


def move_later_imports(paths):
    # type: (Paths) -> None
    """Other finders name a folder or a file only when its module is asked for."""
    machinery = sys.modules.get("_frozen_importlib_external")  # type: Any
    if machinery is None:
        return
    usual_spec = machinery.spec_from_file_location

    def path_hook(entry):
        # type: (str) -> Any
        moved = paths.moved(entry)
        if moved == entry:
            raise ImportError
        return machinery.FileFinder(moved, *machinery._get_supported_file_loaders())

    def spec_from_file_location(name, location=None, **options):
        # type: (str, Any, Any) -> Any
        given = location.__fspath__() if hasattr(location, "__fspath__") else location
        moved = paths.moved(given) if isinstance(given, str) else given
        if moved == given:
            return usual_spec(name, location, **options)
        return usual_spec(name, moved) if os.path.exists(moved) else None

    sys.path_hooks.insert(0, path_hook)
    sys.path_importer_cache.clear()
    for module in (machinery, sys.modules.get("importlib.util")):
        if module:
            vars(module)["spec_from_file_location"] = spec_from_file_location


def main():
    # type: () -> None
    here = os.path.dirname(__file__)
    with open(os.path.join(here, "roots"), "rb") as file:
        roots = getattr(os, "fsdecode", str)(file.read()).split("\0")
    paths = Paths(roots[0], roots[1:])
    sys.path[:] = [entry for entry in sys.path if entry != here]
    move_search_path(paths)
    move_what_is_remembered(paths)
    move_later_imports(paths)
    # Give way to the environment's own. If it has none, Python expects the ImportError.
    this = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nothing holds
    __import__(this.__name__)


if __name__ == "sitecustomize":
    main()
