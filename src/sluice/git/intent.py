"""The record of a landing under way, from which `repair` works if it is interrupted."""

import json
import os
from typing import NamedTuple

from sluice.git.landing_errors import Held
from sluice.git.obstacles import Move
from sluice.git.repository import Repository
from sluice.git.worktrees import Worktree, is_on
from sluice.system.files import write_atomically

SCHEMA = "sluice/landing@2"


class Intent(NamedTuple):
    ref: str
    old: str
    new: str
    mark: str
    """A setting that is on the command line of this landing's git processes, and of no others."""
    git_dir: str
    """Where the ref transaction runs."""
    locks: dict[str, str] | None
    """The stamp of each lock that the transaction holds; None while it is taking them."""
    moves: list[Move]
    """Empty until files may have been touched."""


def path(repo: Repository) -> str:
    return os.path.join(repo.state_dir, "landing.json")


def record(repo: Repository, intent: Intent) -> None:
    write_atomically(path(repo), json.dumps({"schema": SCHEMA, **intent._asdict()}).encode())


def load(repo: Repository) -> Intent | None:
    """None if the record is unreadable, as a power cut may leave it."""
    try:
        with open(path(repo)) as file:
            saved = json.load(file)
    except ValueError:
        return None
    if (schema := saved.pop("schema", None)) == "sluice/landing@1":  # it had no stamps
        saved["moves"] = [[*move, dict.fromkeys(present)] for *move, present in saved["moves"]]
    elif schema != SCHEMA:
        raise Held(f"{path(repo)} was left by another version of sluice; run that one to finish")
    moves = [Move(Worktree(*tree), paths, present) for tree, paths, present in saved["moves"]]
    return Intent(**saved | {"moves": moves})


def ref_locks(repo: Repository, intent: Intent) -> list[str]:
    """The branch's lock, then the others that the transaction takes."""
    locks = [f"{repo.common_dir}/{intent.ref}.lock", f"{repo.common_dir}/reftable/tables.list.lock"]
    if is_on(repo, intent.git_dir, intent.ref):
        locks += [f"{intent.git_dir}/HEAD.lock", f"{intent.git_dir}/reftable/tables.list.lock"]
    return list(dict.fromkeys(locks))
