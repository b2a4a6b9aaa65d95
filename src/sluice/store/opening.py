"""Opens the store that the host's settings name."""

import os

from sluice.config import host_settings
from sluice.git.repository import Repository
from sluice.store import identity, schema
from sluice.store.database import Database
from sluice.store.local import FILE, Local


def for_reading(repo: Repository, timeout: float = 30) -> Database:
    """Writes nothing. A store that does not exist yet reads as empty, and stays so: reopen it."""
    db: Database | None = None
    if url := host_settings.read().store_url:
        db = _shared(repo, url, timeout, check_pooler=False)
    elif _exists(os.path.join(repo.state_dir, FILE)):
        db = Local.open(repo.state_dir, write=False, timeout=timeout)
    if db and _version(db):
        return db
    if db:
        db.close()
    schema.upgrade(empty := Local.empty())
    return empty


def for_writing(repo: Repository, timeout: float = 60) -> Database:
    if url := host_settings.read().store_url:
        db = _shared(repo, url, timeout, check_pooler=True)
    else:
        db = Local.open(repo.make_state_dir(), write=True, timeout=timeout)
    identity.keep(repo)
    return upgraded(db)


def upgraded(db: Database) -> Database:
    if _version(db) < schema.VERSION:
        schema.upgrade(db)
    return db


def _version(db: Database) -> int:
    try:
        db.version = schema.version(db)
        return db.version
    except BaseException:
        db.close()
        raise


def _exists(path: str) -> bool:
    """Unlike `os.path.exists`, this does not take a folder that is closed to us for empty."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def _shared(repo: Repository, url: str, timeout: float, check_pooler: bool) -> Database:
    from sluice.store import shared

    return shared.connect(repo, url, timeout, check_pooler)
