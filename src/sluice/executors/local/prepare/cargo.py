"""Clears a kept `target` folder of what cargo would leave there, and a fresh clone would lack."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sluice.git import edits
from sluice.git.checkout import CheckedOut
from sluice.git.process import GitError, fields
from sluice.system.files import remove

_CHECKED_BY_CARGO = (".fingerprint", "build", "deps", "incremental")


def drop_stale_outputs(target: Path, parts: Sequence[CheckedOut], since: str) -> None:
    """`since` is the commit that was built there. Any other kind of folder is left as it is."""
    if target.is_symlink() or not (target / ".rustc_info.json").exists():
        return
    marks = (*target.glob("*/.fingerprint"), *target.glob("*/*/.fingerprint"))
    profiles = [mark.parent for mark in marks if mark.resolve().is_relative_to(target)]
    remove(str(target / "tmp"))
    for profile in profiles:
        # The programs of packages that are gone stay here. Cargo links the others in again.
        for name in set(os.listdir(profile)).difference(_CHECKED_BY_CARGO):
            remove(str(profile / name))
    # Cargo never empties a build script's folder, and runs it only for the inputs that it declares.
    outputs = [out.parent for profile in profiles for out in profile.glob("build/*/out")]
    changed = set(_changed_packages(parts, since)) if outputs else ()
    for folder in outputs:
        if folder.name.rpartition("-")[0] in changed and folder.resolve().is_relative_to(target):
            remove(str(folder))


def _changed_packages(parts: Sequence[CheckedOut], since: str) -> Iterator[str]:
    manifests = [Path(path) for path in edits.tracked(parts, ["Cargo.toml"])]
    try:
        paths = fields(parts[0].git("diff-tree", "-r", "-z", "--name-only", since, "HEAD"))
        folders = {folder for path in paths for folder in (Path(path), *Path(path).parents)}
    except GitError:  # that commit has been pruned
        folders = {manifest.parent for manifest in manifests}
    for manifest in manifests:
        if manifest.parent in folders:
            with suppress(OSError, ValueError, KeyError, TypeError):
                text = Path(parts[0].root, manifest).read_text("utf-8-sig")
                yield tomllib.loads(text)["package"]["name"]
