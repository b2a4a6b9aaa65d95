"""Keeps cargo out of a build folder that the user shares between checkouts.

Cargo goes by file times there, so it would take another worktree's binary for this commit's.
"""

import os
import re
import shlex
from pathlib import Path

from sluice.executors.local.environment.base import Environment, read, toml_value, write

_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
# A setting can name only one target folder, and cannot be unset. Where ours is the one in force,
# this gives each workspace its own, as cargo does by default.
_PER_WORKSPACE = """manifest= previous=
for word do
    case $previous=$word in
    *=--) break ;;
    --manifest-path=* | *=--manifest-path=*) manifest=${{word#--manifest-path=}} ;;
    esac
    previous=$word
done
ask() {{ "$program" "$@" ${{manifest:+--manifest-path "$manifest"}} 2>/dev/null </dev/null; }}
case $(ask metadata --no-deps --format-version 1) in *{ours}*)
    manifest=$(ask locate-project --workspace --message-format plain) &&
        export CARGO_BUILD_TARGET_DIR="${{manifest%/*}}/target" ;;
esac"""


def unshare_build_folders(env: Environment) -> None:
    for name in _VARIABLES:
        env.vars.pop(name, None)
    # Settings here outrank the user's, and yield to the project's own.
    folder = os.path.join(env.checkout.folder, ".cargo")
    theirs, lines = _users_settings(env), []
    if _may_set(theirs, "target-dir"):
        # The leading dot tells it from a project's own setting of the same folder.
        ours = f"./{os.path.basename(env.checkout.root)}/target"
        lines.append(f"target-dir = {toml_value(ours)}\n")
        env.wrap("cargo", "cargo", _PER_WORKSPACE.format(ours=shlex.quote(f'/{ours}"')))
    if _may_set(theirs, "build-dir"):
        lines.append('build-dir = "{workspace-root}/target"\n')
    if lines:
        os.makedirs(folder)
        write(os.path.join(folder, "config.toml"), "".join(["[build]\n", *lines]))


def _users_settings(env: Environment) -> str:
    folders = [f"{above}/.cargo" for above in Path(env.checkout.folder).parents]
    folders.append(env.user_folder("CARGO_HOME", ".cargo"))
    return "\n".join(read(f"{f}/{name}") for f in folders for name in ("config", "config.toml"))


def _may_set(settings: str, key: str) -> bool:
    return re.search(rf"(?m)^[^#\n]*{key}|^\s*include\s*=", settings) is not None
