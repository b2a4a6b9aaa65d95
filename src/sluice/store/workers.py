"""Queries on the hosts that serve a shared queue. Each holds a lease, by the database's clock."""

from sluice.model.records import Worker
from sluice.store import runs
from sluice.store.database import Database, SqlTable

TABLE = SqlTable("workers", Worker)


def offer(db: Database, worker: Worker) -> None:
    """Say how many slots this host has. The connection itself renews the lease."""
    if not db.shared:
        return
    known = TABLE.first(db, "WHERE id = ?", worker.id)
    if known is None or known._replace(expires=0.0) != worker:
        with db.writing():
            db.rows("DELETE FROM workers WHERE id = ?", worker.id)
            TABLE.insert(db, worker._replace(expires=db.now() + db.lease))


def resign(db: Database) -> None:
    if db.shared:
        with db.writing():
            db.rows("DELETE FROM workers WHERE id = ?", db.worker)


def serving(db: Database) -> list[Worker]:
    """Those whose lease stands."""
    return TABLE.select(db, "WHERE expires > ? ORDER BY id", db.now())


def live_workers(db: Database) -> list[Worker]:
    """Those serving. The runs of any other are lost, whatever it says later."""
    standing = serving(db)
    if {run.worker for run in runs.going(db)} <= {worker.id for worker in standing}:
        return standing
    with db.writing():
        db.rows("DELETE FROM workers WHERE expires <= ?", now := db.now())
        standing = serving(db)
        for run in runs.going(db):
            if run.worker not in {worker.id for worker in standing}:
                runs.end(db, run.id, now, "lost", reason=f"{run.host} stopped answering")
    return standing
