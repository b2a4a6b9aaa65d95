"""Merges two commits into a tree, with no index or worktree of the user's involved.

`merge-tree` reads .gitattributes from the folder that it runs in, whatever it is merging, so it
runs in an empty one. Attributes matter only for files that both sides changed. If there are any,
and the target has attributes for them, the merge is done again in a folder that holds those.
"""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from sluice.git import config, objects
from sluice.git.process import NO_PROMPTS, PLAIN_INDEX, GitError, call, fields, location
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError

TIMEOUT = 300  # a merge driver is anybody's program, and a partial clone may fetch


class MergeConflict(NamedTuple):
    paths: tuple[str, ...]


class _MergeAttempt(NamedTuple):
    result: str | MergeConflict
    rule_files: set[str]
    """The files that might have changed the result, had git seen them."""


def merge(repo: Repository, ours: str, theirs: str) -> str | MergeConflict:
    """The merged tree."""
    empty = os.path.join(repo.make_state_dir(), "merge")
    os.makedirs(empty, exist_ok=True)
    first = _attempt(repo, empty, ours, theirs)
    if not first.rule_files:
        return first.result
    wanted = {f"{ours}:{path}": path for path in first.rule_files | _driver_scripts(repo)}
    kinds = objects.kinds(repo.common_dir, wanted)
    if not (found := [wanted[name] for name, kind in kinds.items() if kind == "blob"]):
        return first.result

    import tempfile

    with tempfile.TemporaryDirectory(prefix="sluice-merge-") as scratch:
        folder = os.path.join(scratch, "files")
        os.mkdir(folder)
        # A driver's script may need what lies beside it.
        paths = [p if p in first.rule_files else os.path.dirname(p) or p for p in found]
        _write_out(repo, folder, ours, paths)
        return _attempt(repo, folder, ours, theirs).result


def _attempt(repo: Repository, folder: str, ours: str, theirs: str) -> _MergeAttempt:
    command = ("merge-tree", "--write-tree", "-z", "--name-only", "--messages", ours, theirs)
    env = _env(repo, folder)
    output = call(folder, *command, env=env, ok=(0, 1, 128), timeout=TIMEOUT)
    if output.code == 128 or not output.out:
        raise _explain(repo, ours, theirs, output.err)
    tree, *rest = fields(output.out)
    conflicted = rest[: rest.index("")]
    notes = iter(rest[len(conflicted) + 1 :])
    rule_files, mentioned = set(), []
    for count in notes:
        if not count.isdigit():  # advice about submodules follows the notes, as plain text
            break
        paths = [next(notes) for _ in range(int(count))]
        kind, _message = next(notes), next(notes)
        # Even a clean merge of a file's lines gets a note, "Auto-merging".
        rule_files |= {".gitmodules"} if "submodule" in kind else _attribute_files(paths)
        mentioned += paths if kind.startswith("CONFLICT") else []
    # Some conflicts, such as a folder renamed two ways, leave no file conflicted.
    conflict = MergeConflict(tuple(dict.fromkeys(conflicted or mentioned)))
    return _MergeAttempt(conflict if output.code else tree, rule_files)


def _env(repo: Repository, folder: str) -> dict[str, str]:
    return NO_PROMPTS | location(repo.common_dir, folder, f"{folder}.index")


def _attribute_files(paths: Iterable[str]) -> set[str]:
    names = set()
    for path in paths:
        while path:
            path = os.path.dirname(path)
            names.add(os.path.join(path, ".gitattributes"))
    return names


def _driver_scripts(repo: Repository) -> set[str]:
    """The words in merge drivers' commands that may name a script of the project's own."""
    words = {
        os.path.normpath(word)
        for key, command in config.read(repo).items()
        if key.startswith("merge.") and key.endswith(".driver")
        for word in re.findall(r"[^\s'\"=;]+", command)
    }
    return {word for word in words if not word.startswith(("/", ".."))}


def _write_out(repo: Repository, folder: str, commit: str, paths: list[str]) -> None:
    call(
        folder,
        *PLAIN_INDEX,
        *("--literal-pathspecs", "restore", "--no-recurse-submodules", f"--source={commit}"),
        *("--pathspec-from-file=-", "--pathspec-file-nul"),
        input="\0".join(paths),
        env=_env(repo, folder) | config.without_hooks(repo),
        timeout=TIMEOUT,
    )


def _explain(repo: Repository, ours: str, theirs: str, errors: str) -> SluiceError:
    if call(repo.common_dir, "merge-base", ours, theirs, ok=(0, 1, 128)).code != 1:
        return GitError("merge-tree", errors)
    if os.path.exists(os.path.join(repo.common_dir, "shallow")):
        message = f"this clone is too shallow to tell where {theirs[:12]} left the target"
        return SluiceError("shallow", message, ["git fetch --unshallow"])
    message = (
        f"{theirs[:12]} shares no history with the target; "
        "start a branch from the target, bring the work over, and submit that"
    )
    return SluiceError("unrelated-histories", message, [f"git cherry-pick {theirs[:12]}"])
