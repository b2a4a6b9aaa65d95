"""Runs git with a temporary index and object folder, for trial merges and for attributes.

A client's sandbox lets nothing be written to the repository's own objects.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sluice.git.commits import SCAFFOLD_IDENTITY, commit_tree_args
from sluice.git.process import PLAIN_INDEX, fields, git, location, terminated
from sluice.git.repository import Repository
from sluice.system.files import write_atomically

# What `-X ours` does, which merge-tree takes only from 2.43. A binary file stays a conflict.
_DRIVER = "git merge-file --quiet --ours %A %O %B || exit 1"


class TrialMerge(NamedTuple):
    tree: str
    changed: set[str]
    """The paths where it differs from our side, except those in conflict."""


class ScratchRepo(NamedTuple):
    folder: str
    env: dict[str, str]

    def git(self, *args: str, input: str = "") -> str:
        return git(self.folder, *args, input=input, env=self.env)

    def changed(self, old: str, new: str) -> set[str]:
        options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
        return set(fields(self.git("diff-tree", *options, old, new, "--")))

    def commit(self, tree: str, *parents: str) -> str:
        return self.git(*commit_tree_args(tree, parents), "--no-gpg-sign", "-m", "Trial")

    def attribute(self, commit: str, name: str, paths: Iterable[str]) -> dict[str, str]:
        """Each path's value as `commit` sets it, or `set`, `unset` or `unspecified`."""
        # Before 2.40 check-attr has no --source, so the commit is read into the index.
        self.git(*PLAIN_INDEX, "-c", f"core.hooksPath={os.devnull}", "read-tree", commit)
        check = ("check-attr", "--cached", "-z", "--stdin", name)
        output = fields(self.git(*PLAIN_INDEX, *check, input=terminated(paths, "\0")))
        return dict(zip(output[::3], output[2::3], strict=True))

    def merge(self, ours: str, theirs: str) -> TrialMerge:
        """Where lines conflict, ours win, so the result gains only what was in no conflict."""
        settings = (
            *("-c", f"merge.sluice-ours.driver={_DRIVER}", "-c", "merge.default=sluice-ours"),
            *("-c", "merge.directoryRenames=conflict", "-c", "merge.renormalize=false"),
        )
        merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
        tree, *conflicted = fields(git(self.folder, *settings, *merge, env=self.env, ok=(0, 1)))
        return TrialMerge(tree, self.changed(ours, tree) - set(conflicted))


@contextmanager
def scratch_repo(repo: Repository) -> Iterator[ScratchRepo]:
    with tempfile.TemporaryDirectory(dir=repo.make_state_dir(), prefix="trials-") as folder:
        os.makedirs(f"{folder}/objects/info")
        alternates = os.fsencode(f"{repo.common_dir}/objects\n")
        write_atomically(f"{folder}/objects/info/alternates", alternates)
        env = location(repo.common_dir, folder, f"{folder}/index") | SCAFFOLD_IDENTITY
        yield ScratchRepo(folder, env | {"GIT_OBJECT_DIRECTORY": f"{folder}/objects"})
