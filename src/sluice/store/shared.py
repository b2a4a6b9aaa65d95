"""Finds a repository's place in a shared database."""

import re

from sluice.config import host_settings
from sluice.git import remote, targets
from sluice.git.repository import Repository
from sluice.model.errors import SluiceError
from sluice.store import identity
from sluice.store.database import Database

_WHERE = "it is set in SLUICE_STORE, or as `url` under [store] in the host's settings"


def connect(repo: Repository, url: str, timeout: float, check_pooler: bool = True) -> Database:
    """Checking a pooler's mode takes a second connection, which views do without."""
    if not url.startswith(("postgresql://", "postgres://")):
        message = f"the store's URL must look like postgresql://USER@HOST/DATABASE; {_WHERE}"
        raise SluiceError("bad-store-url", message)
    if re.sub(r"\?.*", "", url).count("@") > 1 or re.match(r"\w+://[^@]*[/?][^@=]*@", url):
        # libpq would take part of the password for a host or a database, and say so aloud.
        message = f"in the store's URL, write a password's @ as %40, / as %2F, ? as %3F; {_WHERE}"
        raise SluiceError("bad-store-url", message)
    try:
        from sluice.store.postgres import Postgres
    except ImportError:
        message = "a shared store needs psycopg; install sluice again with its `postgres` extra"
        raise SluiceError("no-postgres", message) from None
    tip = targets.choose(repo, None)
    if tip.remote is None:
        raise no_remote(tip.target)
    schema = "sluice_" + identity.short_hash(remote.identity(repo, tip.remote))
    return Postgres(
        url, schema, identity.of(repo), host_settings.read().lease, timeout, check_pooler
    )


def no_remote(target: str) -> SluiceError:
    return SluiceError(
        "no-remote",
        "hosts that share a store exchange commits through a remote;"
        f' commit and push remote = "origin" under [branches.{target}] in the policy',
    )
