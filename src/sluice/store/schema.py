"""The tables, in SQL that SQLite and PostgreSQL both take.

A released step never changes: a change to the schema is one more step at the end.
"""

from typing import TYPE_CHECKING

from sluice.model.errors import SluiceError

if TYPE_CHECKING:
    from sluice.store.database import Database

STEPS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE targets (
        name TEXT PRIMARY KEY, tip TEXT, remote TEXT, paused INTEGER NOT NULL, hold TEXT,
        serial TEXT NOT NULL, batch INTEGER NOT NULL, slots INTEGER NOT NULL, landing TEXT
    );

    CREATE TABLE submissions (
        number INTEGER PRIMARY KEY, target TEXT NOT NULL, branch TEXT NOT NULL,
        "commit" TEXT NOT NULL, agent TEXT NOT NULL, host TEXT NOT NULL,
        submitted DOUBLE PRECISION NOT NULL, remote TEXT, session TEXT, worktree TEXT,
        "after" INTEGER, "first" INTEGER NOT NULL, new_policy INTEGER NOT NULL,
        state TEXT NOT NULL, why TEXT, length DOUBLE PRECISION, ended DOUBLE PRECISION,
        landed_on TEXT, landed_as TEXT, run INTEGER, failure TEXT, conflict TEXT
    );
    CREATE INDEX submissions_by_end ON submissions (ended);
    CREATE INDEX submissions_by_target ON submissions (target, ended);
    CREATE INDEX submissions_by_branch ON submissions (branch, number);
    CREATE INDEX submissions_by_commit ON submissions ("commit");
    CREATE INDEX submissions_by_session ON submissions (session, submitted);

    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, target TEXT NOT NULL, "check" INTEGER, base TEXT NOT NULL,
        chain TEXT NOT NULL, "commit" TEXT NOT NULL, key TEXT NOT NULL, purpose TEXT NOT NULL,
        trial INTEGER NOT NULL, alone INTEGER NOT NULL, timeout DOUBLE PRECISION NOT NULL,
        length DOUBLE PRECISION, host TEXT NOT NULL, worker TEXT NOT NULL,
        assigned DOUBLE PRECISION NOT NULL, started DOUBLE PRECISION, tasks TEXT,
        cancelled INTEGER NOT NULL, ended DOUBLE PRECISION, how TEXT, reason TEXT NOT NULL,
        cpu_secs DOUBLE PRECISION NOT NULL, cleared INTEGER NOT NULL
    );
    CREATE INDEX runs_by_end ON runs (ended);
    CREATE INDEX runs_by_worker ON runs (worker, cleared);
    CREATE INDEX runs_by_commit ON runs ("commit");
    CREATE INDEX runs_by_key ON runs (key);

    CREATE TABLE members (
        number INTEGER NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (number, run)
    );

    CREATE TABLE orders (
        run INTEGER PRIMARY KEY, job TEXT NOT NULL, keys TEXT NOT NULL, policy_id TEXT NOT NULL,
        flaky TEXT NOT NULL
    );

    CREATE TABLE results (
        run INTEGER NOT NULL, task TEXT NOT NULL, key TEXT, state TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
        secs DOUBLE PRECISION NOT NULL, exit_code BIGINT, timed_out INTEGER NOT NULL,
        overlapped INTEGER NOT NULL, flaked INTEGER NOT NULL, tail TEXT NOT NULL,
        PRIMARY KEY (run, task)
    );
    CREATE INDEX results_by_key ON results (key);
    CREATE INDEX results_by_end ON results (ended);

    CREATE TABLE lengths (
        target TEXT NOT NULL, task TEXT NOT NULL, recent TEXT NOT NULL, PRIMARY KEY (target, task)
    );

    CREATE TABLE sharing (
        policy_id TEXT NOT NULL, host TEXT NOT NULL, task TEXT NOT NULL, state TEXT NOT NULL,
        since DOUBLE PRECISION NOT NULL, PRIMARY KEY (policy_id, host, task)
    );

    CREATE TABLE workers (
        id TEXT PRIMARY KEY, host TEXT NOT NULL, slots INTEGER NOT NULL, cores INTEGER NOT NULL,
        expires DOUBLE PRECISION NOT NULL
    )
    """,
    # Version 1 kept no pass for each task of a new policy, so a live submission that brings one
    # is tried again. It also marked a task as colliding after a single failure.
    """
    ALTER TABLE targets ADD COLUMN stall TEXT;
    ALTER TABLE targets ADD COLUMN note TEXT;
    ALTER TABLE runs ADD COLUMN hang TEXT;
    ALTER TABLE sharing ADD COLUMN collisions INTEGER NOT NULL DEFAULT 1;
    CREATE INDEX results_by_task ON results (task, ended);

    CREATE TABLE strikes (
        number INTEGER NOT NULL, task TEXT NOT NULL, policy TEXT NOT NULL,
        failures INTEGER NOT NULL, blamed INTEGER NOT NULL, diff TEXT NOT NULL,
        recorded DOUBLE PRECISION NOT NULL, PRIMARY KEY (number, task, policy)
    );
    CREATE INDEX strikes_by_diff ON strikes (diff);

    UPDATE runs SET cancelled = 1 WHERE trial = 1 AND ended IS NULL;
    UPDATE runs SET tasks = NULL WHERE trial = 1;
    DELETE FROM members WHERE run IN (SELECT id FROM runs WHERE trial = 1)
        AND number IN (SELECT number FROM submissions WHERE ended IS NULL)
    """,
    """
    ALTER TABLE submissions ADD COLUMN host_id TEXT;
    ALTER TABLE submissions ADD COLUMN allowed TEXT;
    ALTER TABLE submissions ADD COLUMN also_after TEXT
    """,
    """
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, number INTEGER NOT NULL, recorded DOUBLE PRECISION NOT NULL
    );
    CREATE TABLE cursors (
        worker TEXT NOT NULL, consumer TEXT NOT NULL, position INTEGER NOT NULL,
        PRIMARY KEY (worker, consumer)
    );
    CREATE TABLE new_orders (run INTEGER PRIMARY KEY, job TEXT NOT NULL, keys TEXT NOT NULL);
    INSERT INTO new_orders SELECT run, job, keys FROM orders;
    DROP TABLE orders;
    ALTER TABLE new_orders RENAME TO orders;
    UPDATE submissions SET state = 'landing' WHERE ended IS NULL AND state = 'passed';
    UPDATE submissions SET state = 'replaced' WHERE state = 'withdrawn' AND why IS NOT NULL
    """,
)
VERSION = len(STEPS)


def version(db: "Database") -> int:
    """The store's version, 0 if it is empty. Refuses one that this sluice must not use."""
    facts = dict(db.rows("SELECT name, value FROM facts")) if db.has_table("facts") else {}
    if "moved_to" in facts:
        raise SluiceError(
            "store-moved",
            f"this queue has moved to {facts['moved_to']}; name that database in SLUICE_STORE,"
            " or as `url` under [store] in the host's settings",
        )
    if (found := int(facts.get("version", 0))) > VERSION:
        message = f"the store has version {found} and this sluice knows {VERSION}; upgrade sluice"
        raise SluiceError("store-too-new", message)
    return found


def upgrade(db: "Database") -> None:
    with db.writing():
        db.create_schema()
        for step in STEPS[version(db) :]:  # read again: another process may have got here first
            for statement in step.split(";"):
                db.execute(statement)
        db.set_fact("version", str(VERSION))
    db.version = VERSION
