"""Finds new paths that macOS or Windows could not check out beside another."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sluice.git import objects
from sluice.git.repository import Repository
from sluice.model.text import one_line

# HFS+ leaves these out when it compares names. Git's own list is in `next_hfs_char`.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


class _TreeEntry(NamedTuple):
    path: str
    tree: str | None
    """None for a file, a link or a submodule."""


_Lister = Callable[[_TreeEntry], list[_TreeEntry]]


def clashing(repo: Repository, old_tree: str, new_tree: str) -> tuple[str, ...]:
    """The paths that are new in `new_tree` and clash, and those that they clash with."""
    if old_tree == new_tree:
        return ()

    def list_folder(folder: _TreeEntry) -> list[_TreeEntry]:
        return _parse(folder.path, objects.read(repo, folder.tree or ""), len(old_tree) // 2)

    found = list(_new_clashes(list_folder, old_tree, new_tree))
    # A clash that went away in one folder and appeared in another was only moved.
    gone = set(map(_names, _new_clashes(list_folder, new_tree, old_tree))) if found else set()
    return tuple(sorted(e.path for group in found if _names(group) not in gone for e in group))


def explain(paths: Iterable[str]) -> list[str]:
    """A sentence for each clash among a conflict's paths; none for an ordinary conflict."""
    groups = defaultdict(list)
    for path in paths:
        groups[tuple(map(_comparable, path.split("/")))].append(path)
    return [
        f"{' and '.join(map(_spelled, group))} are the same name on macOS or Windows."
        for group in groups.values()
        if len(group) > 1
    ]


def _spelled(path: str) -> str:
    """Quotes show a trailing space, and escapes tell a composed accent from a separate one."""
    return f'"{one_line(path)}"' if unicodedata.is_normalized("NFC", path) else ascii(path)


def _new_clashes(list_folder: _Lister, old_tree: str, new_tree: str) -> Iterator[list[_TreeEntry]]:
    """Reads only folders that differ. Folders whose names clash merge, so are read as one."""
    pending = [([_TreeEntry("", old_tree)], [_TreeEntry("", new_tree)])]
    while pending:
        old, new = ({e for f in side if f.tree for e in list_folder(f)} for side in pending.pop())
        changed = {_key(entry) for entry in new - old}
        before, after = _by_name(old, changed), _by_name(new, changed)
        for name, group in after.items():
            if not _is_clash(group):
                if group[0].tree:
                    pending.append((before[name], group))
            elif not _is_clash(before[name]) or len(group) > len(before[name]):
                yield group


def _parse(folder: str, tree: bytes, id_size: int) -> list[_TreeEntry]:
    prefix = f"{folder}/" if folder else ""
    return [
        _TreeEntry(prefix + os.fsdecode(name), id.hex() if mode == b"40000" else None)
        for mode, name, id in re.findall(rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % id_size, tree)
    ]


def _by_name(entries: Iterable[_TreeEntry], wanted: set[str]) -> dict[str, list[_TreeEntry]]:
    groups = defaultdict(list)
    for entry in entries if wanted else ():
        if (name := _key(entry)) in wanted:
            groups[name].append(entry)
    return groups


def _is_clash(group: list[_TreeEntry]) -> bool:
    return len(group) > 1 and not all(entry.tree for entry in group)


def _names(group: list[_TreeEntry]) -> frozenset[str]:
    return frozenset(entry.path.rpartition("/")[2] for entry in group)


def _key(entry: _TreeEntry) -> str:
    return _comparable(entry.path.rpartition("/")[2])


def _comparable(name: str) -> str:
    """Both systems ignore case, macOS normalises Unicode, and Windows drops a last dot or space."""
    if not name.isascii():
        name = unicodedata.normalize("NFD", _IGNORED.sub("", name))
    return name.casefold().rstrip(". ")
