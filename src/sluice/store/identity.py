"""Tells this clone's submissions and runs from those of the other hosts on a shared queue.

An id is the name that the host had at first, a colon and a random part. It is kept in the state
folder, so it outlasts a change of the host's name or of the clone's path.
"""

import os

from sluice.git.repository import Repository
from sluice.model.records import Submission
from sluice.system import files, host

FILE = "host-id"


def of(repo: Repository) -> str:
    """Writes nothing. Before the id is kept, this is the one that `keep` will write."""
    return _kept(repo) or _new(repo)


def keep(repo: Repository) -> None:
    if _kept(repo) is None:
        path = os.path.join(repo.make_state_dir(), FILE)
        with files.publishing(path, os.stat(repo.state_dir).st_mode & 0o666) as file:
            file.write(os.fsencode(f"{os.fstat(file.fileno()).st_ino} {_new(repo)}"))


def is_ours(repo: Repository, submission: Submission) -> bool:
    own = of(repo)
    return submission.host_id == own if submission.host_id else submission.host in names(own)


def names(host_id: str) -> tuple[str, str]:
    """This host's name now and at first. Rows from before there were ids have only a name."""
    return host.name(), host_id.rpartition(":")[0]


def short_hash(text: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _kept(repo: Repository) -> str | None:
    """The file names its own inode, so that a copy of the clone does not pass for the original."""
    try:
        with open(os.path.join(repo.state_dir, FILE), "rb") as file:
            inode, _, kept = os.fsdecode(file.read()).partition(" ")
            return kept if inode == str(os.fstat(file.fileno()).st_ino) else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def _new(repo: Repository) -> str:
    """The kernel's id is the random part, so that processes which start at once all agree."""
    has_runs = os.path.isdir(os.path.dirname(repo.run_dir(0)))
    if has_runs and not os.path.exists(os.path.join(repo.state_dir, FILE)):
        seed = repo.common_dir  # its runs were stored under this, before there were ids
    else:
        seed = f"{host.kernel_id()} {os.stat(repo.common_dir).st_ino} {repo.common_dir}"
    return f"{host.name()}:{short_hash(seed)}"
