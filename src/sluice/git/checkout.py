"""Makes a folder hold exactly one commit, whatever the last check left there."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from sluice.git.borrowing import SourceRepo, attempt, write_git_dir
from sluice.git.config import settings_in
from sluice.git.process import SKIP_SMUDGE, GitError, GitOutput, fields, with_settings
from sluice.system.files import remove

# In the output of `ls-tree -z`, with a NUL put before the first entry too.
_FOLDER = r"\x00040000 tree \w+\t([^\0]*)"
_SUBMODULE = r"\x00160000 commit (\w+)\t([^\0]*)"
_LINK = r"\x00120000 blob \w+\t([^\0]*)"
_STAMPED = ("pyproject.toml", "setup.py", "setup.cfg")
"""uv builds a local package again only if one of these has a new ctime, as in a fresh clone."""


class Filled(NamedTuple):
    """The checkout, or one submodule in it."""

    root: str
    state_dir: str
    links: list[str]
    """The tracked symbolic links."""

    @property
    def written_ns(self) -> int:
        """When the last file was checked out, by the file system's clock."""
        return os.stat(os.path.join(self.state_dir, "index")).st_ctime_ns

    def ask(self, *args: str) -> str:
        """Run git on the index as sluice left it, whatever a check has since done to `.git`."""
        env = {
            "GIT_DIR": os.path.join(self.state_dir, "git"),
            "GIT_INDEX_FILE": os.path.join(self.state_dir, "index"),
            "GIT_WORK_TREE": self.root,
        }
        return attempt(self.root, *args, env=env).out

    def hide(self, paths: list[str]) -> None:
        """Keep sluice's own changes to these files out of a check's `git status`."""
        attempt(self.root, "update-index", "--assume-unchanged", "--", *paths, env={})


class _Place(NamedTuple):
    root: str
    git_dir: str
    state_dir: str
    """Holds the index as sluice left it, out of a check's reach."""
    lender: SourceRepo
    skip_smudge: str
    """The value for Git LFS's variable that leaves pointers in place of files."""

    def git(self, *args: str, ok: Collection[int] = (0,)) -> GitOutput:
        # Spelled out, so that git can never go looking upward for a repository to clean.
        env = {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": self.root, "LC_ALL": "C"}
        env[SKIP_SMUDGE] = self.skip_smudge
        if args[0] == "fetch":
            env["GIT_PROTOCOL_FROM_USER"] = "0"  # a submodule's address comes from the submission
        if self.lender.git_dirs:
            # What Git LFS downloads is kept for next time. A check's own `lfs prune` is kept away.
            env |= with_settings({"lfs.storage": self.lender.lfs_storage})
        return attempt(self.root, *args, env=env, ok=ok)


def check_out(
    common_dir: str, commit: str, root: str, state_dir: str, skip_smudge: str = "0"
) -> list[Filled]:
    """Returns the checkout, and then its submodules."""
    place = _Place(
        root, os.path.join(root, ".git"), state_dir, SourceRepo.read(common_dir), skip_smudge
    )
    reused = os.path.lexists(root)
    try:
        return _fill(place, commit)
    except (GitError, OSError) as error:
        # Start afresh, unless that is what has just failed, or the run is being stopped.
        if isinstance(error, InterruptedError) or (not reused and os.path.isdir(place.git_dir)):
            raise
        remove(state_dir)
        remove(root)
        return _fill(place, commit)


def _fill(place: _Place, commit: str, parent: "_Submodule | None" = None) -> list[Filled]:
    if os.path.islink(place.root):
        os.unlink(place.root)
    os.makedirs(place.root, exist_ok=True)
    os.makedirs(place.state_dir, exist_ok=True)
    write_git_dir(place.git_dir, place.lender, commit, bool(parent) or place.lender.is_partial)
    if parent:
        # A file, as git itself writes. moon 1 stops if it finds a folder.
        remove(pointer := os.path.join(place.root, ".git"))
        with open(pointer, "wb") as file:
            file.write(os.fsencode(f"gitdir: {os.path.relpath(place.git_dir, place.root)}\n"))
    if parent and place.git("cat-file", "-e", commit, ok=(0, 1)).code:
        parent.fetch(place, commit)
    listing = "\0" + place.git("ls-tree", "-r", "-t", "-z", commit).out
    submodules = {path: pinned for pinned, path in re.findall(_SUBMODULE, listing)}
    # Git rewrites no file for a change of attributes, and empties no submodule that has gone.
    attributes = [*_entries(listing, ".gitattributes"), place.lender.read_file("info/attributes")]
    shape = "\0".join([*attributes, *submodules, str(place.lender.conversions), place.skip_smudge])
    stamped = [entry.partition("\t")[2] for name in _STAMPED for entry in _entries(listing, name)]
    _update_files(place, commit, os.fsencode(shape), stamped)
    for folder in re.findall(_FOLDER, listing):
        # `git clean` passes over a repository that a check made in a tracked folder.
        if os.access(stray := f"{place.root}/{folder}/.git", os.F_OK):
            remove(stray)
    objects = place.lender._replace(git_dirs=(*place.lender.git_dirs, place.git_dir), refs="")
    write_git_dir(os.path.join(place.state_dir, "git"), objects, commit, keep_objects=False)
    filled = Filled(place.root, place.state_dir, re.findall(_LINK, listing))
    return [filled, *(_fill_submodules(place, submodules) if submodules else ())]


def _entries(listing: str, name: str) -> list[str]:
    """Those of files whose names end so. Looking for the name first makes the search fast."""
    ends = (found.end() for found in re.finditer(rf"{re.escape(name)}(?=\0)", listing))
    entries = (listing[listing.rindex("\0", 0, end) + 1 : end] for end in ends)
    return [entry for entry in entries if entry.startswith(("100", "120"))]


def _update_files(place: _Place, commit: str, shape: bytes, stamped: list[str]) -> None:
    index, saved = os.path.join(place.git_dir, "index"), os.path.join(place.state_dir, "index")
    with open(os.path.join(place.state_dir, "shape"), "a+b") as last_shape:
        last_shape.seek(0)
        if last_shape.read() != shape:
            remove(saved)
            last_shape.truncate(0)
            last_shape.write(shape)
    with suppress(FileNotFoundError):
        _copy(saved, index)
    place.git("clean", "-ffdxq")
    # Unlike read-tree, checkout looks at the files in several threads.
    said = place.git("checkout", "-q", "--force", "--detach", "--no-recurse-submodules", commit).err
    if "unable to unlink" in said:  # which git takes lightly
        raise GitError("checkout", said)
    for path in (os.path.join(place.root, name) for name in stamped):
        status = os.lstat(path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
    if stamped:
        place.git("update-index", "-q", "--refresh", ok=(0, 1))
    _copy(index, saved)


def _copy(source: str, target: str) -> None:
    """With its time, by which git knows the entries that are too recent to trust."""
    status = os.stat(source)
    with open(source, "rb") as old, open(f"{target}.draft", "wb") as new:
        new.write(old.read())
    os.utime(new.name, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace(new.name, target)


class _Submodule(NamedTuple):
    within: _Place
    name: str
    path: str

    def copies(self) -> Iterator[str]:
        """The user's clones of it. Each of their worktrees has its own."""
        for git_dir in self.within.lender.git_dirs:
            others = os.path.join(git_dir, "worktrees")
            names = sorted(os.listdir(others)) if os.path.isdir(others) else []
            homes = [git_dir, *(os.path.join(others, name) for name in names)]
            # `submodule add` leaves the git folder of an existing clone where it is.
            in_place = os.path.join(os.path.dirname(git_dir), self.path, ".git")
            for copy in (*(f"{home}/modules/{self.name}" for home in homes), in_place):
                if os.path.isdir(os.path.join(copy, "objects")):
                    yield copy

    def fetch(self, place: _Place, commit: str) -> None:
        url = self.within.git("config", f"submodule.{self.name}.url").out.removesuffix("\n")
        try:
            place.git("fetch", "-q", "--", url, commit)
        except GitError:  # not every server gives out a commit by its id
            place.git("fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")


def _fill_submodules(place: _Place, pinned: dict[str, str]) -> Iterator[Filled]:
    listed = place.git("config", "-z", "--file=.gitmodules", "--get-regexp", ".", ok=(0, 1))
    settings = settings_in(fields(listed.out)) | dict(place.lender.settings)
    wanted = []
    for key, path in settings.items():
        section, name = key.removesuffix(".path"), key[len("submodule.") : -len(".path")]
        off = (
            settings.get(f"{section}.update") == "none"
            or settings.get(f"{section}.active") == "false"
        )
        if (
            key == f"submodule.{name}.path"
            and path in pinned
            and not off
            and ".." not in name.split("/")
        ):
            wanted.append(_Submodule(place, name, path))
    for path in pinned.keys() - {submodule.path for submodule in wanted}:
        remove(os.path.join(place.root, path))
        os.mkdir(os.path.join(place.root, path))
    if wanted:
        place.git("submodule", "--quiet", "init", "--", *(f":(literal){s.path}" for s in wanted))
    for submodule in wanted:
        root = os.path.join(place.root, submodule.path)
        state_dir = os.path.join(place.state_dir, "modules", submodule.path)
        git_dir = os.path.join(place.git_dir, "modules", submodule.name.strip("/"))
        copies = list(submodule.copies())
        lender = SourceRepo.read(*copies) if copies else place.lender.hooks_only
        inner = _Place(root, git_dir, state_dir, lender, place.skip_smudge)
        yield from _fill(inner, pinned[submodule.path], submodule)
