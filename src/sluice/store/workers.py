"""Queries on the hosts that serve a shared queue. Each holds a lease, by the database's clock."""

from sluice.model.runs import Worker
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
    """The workers whose lease has not expired."""
    return TABLE.select(db, "WHERE expires > ? ORDER BY id", db.now())


def live_workers(db: Database) -> list[Worker]:
    """Like `serving`, but this also ends the runs of every other worker as lost."""
    live = serving(db)
    if {run.worker for run in runs.going(db)} <= {worker.id for worker in live}:
        return live
    with db.writing():
        db.rows("DELETE FROM workers WHERE expires <= ?", now := db.now())
        live = serving(db)
        for run in runs.going(db):
            if run.worker not in {worker.id for worker in live}:
                runs.end(db, run.id, now, "lost", reason=f"{run.host} stopped answering")
    return live
