"""A store of version 1 opens whole: as it is for a view, and upgraded for a writer."""

import pytest

from sluice.store import opening, run_results, runs, schema, submissions, targets, task_stats
from sluice.store.local import Local
from sluice.store.postgres import Postgres
from sluice.views import failures

FAILURE = (
    '{"cause": "target", "task": "unit", "tail": "boom", "ahead": [], "timed_out": false,'
    ' "parent": null, "control": 1, "policy": null}'
)
ROWS = f"""
    INSERT INTO facts VALUES ('version', '1');
    INSERT INTO targets VALUES ('main', 'tip', NULL, 1, NULL, '["e2e"]', 64, 4, NULL);
    INSERT INTO submissions VALUES
        (1, 'main', 'old', 'c1', 'me', 'here', 1, NULL, NULL, NULL, NULL, 0, 0, 'failed', NULL,
         NULL, 2, NULL, NULL, 1, '{FAILURE}', NULL),
        (2, 'main', 'policy', 'c2', 'me', 'here', 3, NULL, NULL, NULL, NULL, 0, 0, 'testing', NULL,
         NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    INSERT INTO runs VALUES
        (1, 'main', NULL, 'tip', '[[2, "m2"]]', 'm2', 'k', 'gate', 0, 0, 60, NULL, 'here', '', 3,
         3, '["unit"]', 0, 4, 'finished', '', 0, 1),
        (2, 'main', NULL, 'tip', '[[2, "m2"]]', 'm2', 'k', 'gate', 1, 0, 60, NULL, 'here', '', 4,
         4, '["new policy"]', 0, NULL, NULL, '', 0, 0);
    INSERT INTO members VALUES (2, 1), (2, 2);
    INSERT INTO results VALUES (1, 'unit', 'key', 'passed', 3, 4, 1, 0, 0, 0, 1, '');
    INSERT INTO sharing VALUES ('p', 'here', 'e2e', 'collides', 4), ('p', 'here', 'unit', 'safe', 4)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, tmp_path):
    if request.param == "sqlite":
        db = Local.open(str(tmp_path), write=True, timeout=30)
    else:
        db = Postgres(
            request.getfixturevalue("postgres_url"), "sluice_00000000000000aa", "", 30, 30
        )
    with db:
        db.create_schema()
        for statement in f"{schema.STEPS[0]};{ROWS}".split(";"):
            db.execute(statement)
        db.version = schema.version(db)
        yield db


def test_a_view_reads_it_as_it_is(released):
    failed = submissions.get(released, 1)

    assert failures.report(failed, failed.failure) == [
        "  | boom",
        "main fails unit by itself. A submission that mends main can still land.",
    ]
    assert (targets.get(released, "main").paused, targets.get(released, "main").stall) == (
        True,
        None,
    )
    assert [(run.id, run.hang) for run in runs.going(released)] == [(2, None)]
    assert schema.version(released) == 1


def test_a_writer_keeps_all_that_it_holds_and_tries_a_new_policy_again(released):
    before = submissions.among(released, [1, 2]), targets.every(released), runs.get(released, 1)

    db = opening.upgraded(released)

    assert (submissions.among(db, [1, 2]), targets.every(db), runs.get(db, 1)) == before
    assert run_results.passes(db, ["key"]) == {"key": 1}
    assert task_stats.flake_record(db, "main", "unit")[:2] == (1, 1)
    assert [
        (task, bool(safe), count) for _, task, safe, count, _ in sorted(task_stats.sharing(db, "p"))
    ] == [
        ("e2e", False, 1),
        ("unit", True, 1),
    ]
    assert [run.id for run in runs.holding(db, [2])] == [1]
    assert runs.get(db, 2).cancelled
