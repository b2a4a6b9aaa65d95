"""Makes a folder hold exactly one commit, whatever the last check left there."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from sluice.git.checkout_git_dir import SourceRepo, run_git, write_git_dir
from sluice.git.config import settings_in
from sluice.git.process import SKIP_SMUDGE, GitError, GitOutput, fields, location, with_settings
from sluice.git.repository import Repository
from sluice.system.files import copy_with_times, read_or_empty, remove, write_atomically

# In the output of `ls-tree -z`, with a NUL put before the first entry too.
_FOLDER = r"\x00040000 tree \w+\t([^\0]*)"
_SUBMODULE = r"\x00160000 commit (\w+)\t([^\0]*)"
_LINK = r"\x00120000 blob \w+\t([^\0]*)"
_TOUCHED = ("pyproject.toml", "setup.py", "setup.cfg")
"""uv builds a local package again only if one of these has a new ctime, as in a fresh clone."""


class CheckedOut(NamedTuple):
    """The checkout, or one submodule in it."""

    root: str
    state_dir: str
    links: list[str]
    """The tracked symbolic links."""

    @property
    def written_ns(self) -> int:
        """When the last file was checked out, by the file system's clock."""
        return os.stat(os.path.join(self.state_dir, "index")).st_ctime_ns

    def git(self, *args: str) -> str:
        """Run git on the index as sluice left it, whatever a check has since done to `.git`."""
        env = location(f"{self.state_dir}/git", self.root, f"{self.state_dir}/index")
        return run_git(self.root, *args, env=env).out

    def hide(self, paths: list[str]) -> None:
        """Keep sluice's own changes to these files out of a check's `git status`."""
        run_git(self.root, "update-index", "--assume-unchanged", "--", *paths, env={})


class _Destination(NamedTuple):
    root: str
    git_dir: str
    state_dir: str
    """Holds the index as sluice left it, out of a check's reach."""
    source: SourceRepo
    skip_smudge: str
    """The value for Git LFS's variable that leaves pointers in place of files."""
    submodule_of: "tuple[_Destination, str] | None" = None
    """The checkout around it, and its name there."""

    def git(self, *args: str, ok: Collection[int] = (0,)) -> GitOutput:
        # With a location, git can never search upward and clean some other repository.
        env = location(self.git_dir, self.root) | {"LC_ALL": "C", SKIP_SMUDGE: self.skip_smudge}
        if args[0] == "fetch":
            env["GIT_PROTOCOL_FROM_USER"] = "0"  # a submodule's address comes from the submission
        if self.source.git_dirs:
            # Downloads go to the user's store. Checks do not see it, so cannot `lfs prune` it.
            env |= with_settings({"lfs.storage": self.source.lfs_storage})
        return run_git(self.root, *args, env=env, ok=ok)

    def fill(self, commit: str) -> list[CheckedOut]:
        root, git_dir, source = self.root, self.git_dir, self.source
        if os.path.islink(root):
            os.unlink(root)
        os.makedirs(root, exist_ok=True)
        os.makedirs(self.state_dir, exist_ok=True)
        write_git_dir(git_dir, source, commit, bool(self.submodule_of) or source.is_partial)
        if self.submodule_of:
            # A file, as git itself writes. moon 1 stops if it finds a folder.
            remove(pointer := os.path.join(root, ".git"))
            write_atomically(pointer, os.fsencode(f"gitdir: {os.path.relpath(git_dir, root)}\n"))
            if self.git("cat-file", "-e", commit, ok=(0, 1)).code:
                self._fetch(commit, *self.submodule_of)
        listing = "\0" + self.git("ls-tree", "-r", "-t", "-z", commit).out
        submodules = {path: pinned for pinned, path in re.findall(_SUBMODULE, listing)}
        # If any of this changes, git would leave stale files, so the saved index is discarded.
        attributes = [*_entries(listing, ".gitattributes"), source.read_file("info/attributes")]
        shape = "\0".join([*attributes, *submodules, str(source.conversions), self.skip_smudge])
        touched = [each.partition("\t")[2] for name in _TOUCHED for each in _entries(listing, name)]
        self._update_files(commit, os.fsencode(shape), touched)
        for folder in re.findall(_FOLDER, listing):
            # `git clean` skips a repository that a check made in a tracked folder.
            if os.access(stray := f"{root}/{folder}/.git", os.F_OK):
                remove(stray)
        objects = source._replace(git_dirs=(*source.git_dirs, git_dir), refs="")
        write_git_dir(os.path.join(self.state_dir, "git"), objects, commit, keep_objects=False)
        filled = CheckedOut(root, self.state_dir, re.findall(_LINK, listing))
        return [filled, *(self._fill_submodules(submodules) if submodules else ())]

    def _fetch(self, commit: str, parent: "_Destination", name: str) -> None:
        url = parent.git("config", f"submodule.{name}.url").out.removesuffix("\n")
        try:
            self.git("fetch", "-q", "--", url, commit)
        except GitError:  # not every server gives out a commit by its id
            self.git("fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")

    def _update_files(self, commit: str, shape: bytes, touched: list[str]) -> None:
        index, saved = f"{self.git_dir}/index", f"{self.state_dir}/index"
        if read_or_empty(shape_file := f"{self.state_dir}/shape") != shape:
            remove(saved)
            write_atomically(shape_file, shape)
        with suppress(FileNotFoundError):
            copy_with_times(saved, index)  # git distrusts entries that are as new as the index
        self.git("clean", "-ffdxq")
        # Unlike read-tree, checkout looks at the files in several threads.
        result = self.git("checkout", "-q", "-f", "--detach", "--no-recurse-submodules", commit)
        if "unable to unlink" in result.err:  # git only warns of this
            raise GitError("checkout", result.err)
        for path in (os.path.join(self.root, name) for name in touched):
            status = os.lstat(path)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
        if touched:
            self.git("update-index", "-q", "--refresh", ok=(0, 1))
        copy_with_times(index, saved)

    def _fill_submodules(self, pinned: dict[str, str]) -> Iterator[CheckedOut]:
        listed = self.git("config", "-z", "--file=.gitmodules", "--get-regexp", ".", ok=(0, 1))
        settings = settings_in(fields(listed.out)) | dict(self.source.settings)
        paths = {name: path for name, path in _active_submodules(settings) if path in pinned}
        for path in pinned.keys() - paths.values():
            remove(os.path.join(self.root, path))
            os.mkdir(os.path.join(self.root, path))
        if paths:
            pathspecs = (f":(literal){path}" for path in paths.values())
            self.git("submodule", "--quiet", "init", "--", *pathspecs)
        for name, path in paths.items():
            root = os.path.join(self.root, path)
            state_dir = os.path.join(self.state_dir, "modules", path)
            git_dir = os.path.join(self.git_dir, "modules", name.strip("/"))
            clones = list(self._clones(name, path))
            source = SourceRepo.read(*clones) if clones else self.source.hooks_only
            inner = _Destination(root, git_dir, state_dir, source, self.skip_smudge, (self, name))
            yield from inner.fill(pinned[path])

    def _clones(self, name: str, path: str) -> Iterator[str]:
        """The user's clones of a submodule. Each of their worktrees has its own."""
        for git_dir in self.source.git_dirs:
            homes = [git_dir, *Repository.whole(git_dir).linked_git_dirs()]
            # `submodule add` leaves the git folder of an existing clone where it is.
            in_place = os.path.join(os.path.dirname(git_dir), path, ".git")
            for clone in (*(f"{home}/modules/{name}" for home in homes), in_place):
                if os.path.isdir(os.path.join(clone, "objects")):
                    yield clone


def check_out(
    common_dir: str, commit: str, root: str, state_dir: str, skip_smudge: str = "0"
) -> list[CheckedOut]:
    """Returns the checkout, and then its submodules."""
    source = SourceRepo.read(common_dir)
    checkout = _Destination(root, os.path.join(root, ".git"), state_dir, source, skip_smudge)
    reused = os.path.lexists(root)
    try:
        return checkout.fill(commit)
    except (GitError, OSError) as error:
        # Start afresh, unless that is what has just failed, or the run is being stopped.
        if isinstance(error, InterruptedError) or (not reused and os.path.isdir(checkout.git_dir)):
            raise
        remove(state_dir)
        remove(root)
        return checkout.fill(commit)


def _entries(listing: str, name: str) -> list[str]:
    """The entries of files whose names end in `name`. Searching for the name first is faster."""
    ends = (found.end() for found in re.finditer(rf"{re.escape(name)}(?=\0)", listing))
    entries = (listing[listing.rindex("\0", 0, end) + 1 : end] for end in ends)
    return [entry for entry in entries if entry.startswith(("100", "120"))]


def _active_submodules(settings: dict[str, str]) -> Iterator[tuple[str, str]]:
    for key, path in settings.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        section = f"submodule.{name}"
        update, active = settings.get(f"{section}.update"), settings.get(f"{section}.active")
        is_off = update == "none" or active == "false"
        if key == f"{section}.path" and not is_off and ".." not in name.split("/"):
            yield name, path
