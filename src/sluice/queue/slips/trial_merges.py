"""Merges that only answer a question. Their objects go to a folder that is then removed.

A client's sandbox lets nothing be written to the repository's own objects.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sluice.git.process import call, fields, git
from sluice.git.repository import Repository

# What `-X ours` does, which merge-tree takes only from 2.43. A binary file stays a conflict.
_DRIVER = "git merge-file --quiet --ours %A %O %B || exit 1"


class TrialMerge(NamedTuple):
    tree: str
    changed: set[str]
    """The paths where it differs from our side, less those in conflict."""


class TrialMerges(NamedTuple):
    folder: str
    env: dict[str, str]

    def git(self, *args: str) -> str:
        return git(self.folder, *args, env=self.env)

    def changed(self, old: str, new: str) -> set[str]:
        options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
        return set(fields(self.git("diff-tree", *options, old, new, "--")))

    def commit(self, tree: str, *parents: str) -> str:
        lineage = (word for parent in parents for word in ("-p", parent))
        return self.git("commit-tree", "--no-gpg-sign", "-m", "Trial", *lineage, tree)

    def merge(self, ours: str, theirs: str) -> TrialMerge:
        """Where lines conflict, ours win, so the result gains only what was in no conflict."""
        settings = (
            *("-c", f"merge.sluice-ours.driver={_DRIVER}", "-c", "merge.default=sluice-ours"),
            *("-c", "merge.directoryRenames=conflict", "-c", "merge.renormalize=false"),
        )
        merge = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
        tree, *conflicted = fields(
            call(self.folder, *settings, *merge, env=self.env, ok=(0, 1)).out
        )
        return TrialMerge(tree, self.changed(ours, tree) - set(conflicted))


@contextmanager
def trials(repo: Repository) -> Iterator[TrialMerges]:
    with tempfile.TemporaryDirectory(dir=repo.make_state_dir(), prefix="trials-") as folder:
        os.makedirs(f"{folder}/objects/info")
        with open(f"{folder}/objects/info/alternates", "wb") as file:
            file.write(os.fsencode(f"{repo.common_dir}/objects\n"))
        env = {
            "GIT_DIR": repo.common_dir,
            "GIT_WORK_TREE": folder,
            "GIT_INDEX_FILE": f"{folder}/index",
            "GIT_OBJECT_DIRECTORY": f"{folder}/objects",
        }
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "sluice", f"GIT_{role}_EMAIL": "sluice@localhost"}
        yield TrialMerges(folder, env)
