"""The store's queries, on both engines."""

import threading
from contextlib import suppress

import pytest

from sluice.model.errors import SluiceError
from sluice.model.jobs import Job, Order
from sluice.model.records import ConflictReport, Failure, Landing, Link, Submission
from sluice.model.results import StoredResult, TaskResult
from sluice.model.runs import Run
from sluice.store import (
    opening,
    outbox,
    run_results,
    runs,
    schema,
    submissions,
    targets,
    task_stats,
)
from sluice.store.local import Local
from sluice.store.outbox import OutboxCursor
from sluice.store.postgres import Postgres
from sluice.store.transitions import ToLanded, ToLanding, ToPassed, ToWithdrawn, transition
from sluice.views import stats

pytestmark = pytest.mark.quick

NASTY = '\'; DROP TABLE submissions; -- ? %s "é"'


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return lambda: opening.upgraded(Local.open(str(tmp_path), write=True, timeout=30))
    url = request.getfixturevalue("postgres_url")
    return lambda: opening.upgraded(Postgres(url, "sluice_00000000000000aa", "", 30, 30))


@pytest.fixture
def db(connect):
    with connect() as opened:
        yield opened


def submit(db, check=False, **fields):
    with db.writing():
        number = submissions.next_number(db, "check" if check else "submission")
        submission = Submission(number, "main", "b", "c", "me", "here", db.now())._replace(**fields)
        submissions.TABLE.insert(db, submission)
    return submission


def start(db, *members, **fields):
    chain = tuple(Link(number, f"c{number}") for number in members)
    run = Run(
        0, "main", None, "tip", chain, "c", "k", "gate", False, True, 60.0, None, "h", "", 1.0
    )
    with db.writing():
        return run_results.add_run(
            db, run._replace(**fields), Order(0, Job("c", None, "", 60), {"a": "k"})
        )


def test_records_come_back_as_they_went_in(db):
    failure, conflict = Failure("target", NASTY, "tail\n", (1, 2)), ConflictReport((NASTY,), (3,))
    submission = submit(db, branch=NASTY, first=True, failure=failure, conflict=conflict)
    run = start(db, 1, 2, tasks=(NASTY,))
    targets.add(db, NASTY)
    targets.change(db, NASTY, landing=(landing := Landing("tip", run.chain)), paused=True)

    assert submissions.newest_of(db, NASTY) == submission
    assert runs.holding(db, [2]) == runs.going(db) == [run]
    assert run_results.order_of(db, run.id).keys == {"a": "k"}
    assert targets.get(db, NASTY).landing == landing


def test_names_that_are_not_text_are_stored_spelled_out(db):
    submit(db, branch="a\udcff\0")

    assert submissions.newest_of(db, "a\udcff\0").branch == "a\\udcff\\x00"


def test_checks_take_no_number_and_are_no_outcome(db):
    numbers = [submit(db, check).number for check in (True, False, True, False)]
    for number in numbers:
        transition(db, number, ToWithdrawn())

    assert numbers == [-1, 1, -2, 2]
    assert [s.number for s in submissions.outcomes(db, "main", 9)] == [2, 1]


def test_a_submission_is_settled_once(db):
    submit(db)
    transition(db, 1, ToWithdrawn())
    transition(db, 1, ToLanded("b", "a"))

    assert submissions.get(db, 1).state == "withdrawn"
    assert submissions.live(db) == []


def test_a_failed_transaction_leaves_nothing(db):
    def fail():
        with db.writing():
            submit(db)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert submit(db).number == 1


def test_writers_take_turns_even_to_create_the_store(connect):
    def agent():
        with connect() as own:
            for _ in range(10):
                submit(own)

    threads = [threading.Thread(target=agent) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    with connect() as db:
        assert [s.number for s in submissions.live(db)] == list(range(1, 61))


def test_a_read_sees_one_moment_and_a_waiter_hears_of_the_next(db, connect):
    db.wait(0)
    assert not db.wait(0.05)
    with connect() as other, db.reading():
        assert submissions.live(db) == []
        submit(other)
        assert submissions.live(db) == []

    assert db.wait(30)
    assert len(submissions.live(db)) == 1


def test_only_a_pass_can_be_replayed(db):
    run = start(db, 1)
    for state in ("passed", "replayed", "failed", "absent"):
        run_results.add_result(
            db, StoredResult(run.id, state, 2.0, False, TaskResult(state, state, 1.0))
        )

    assert run_results.passes(db, ["passed", "replayed", "failed", "absent"]).keys() == {
        "passed",
        "replayed",
    }
    assert run_results.passes(db, []) == {}


def test_history_and_stats(db):
    now, run = db.now(), start(db, submit(db).number, started=db.now() - 10)
    result = TaskResult("unit", "passed", now - 4, 4.0, flaked=True)
    run_results.add_result(db, StoredResult(run.id, "k", now, False, result))
    runs.end(db, run.id, run.started + 10, "finished", cpu_secs=15.0)
    transition(db, 1, ToLanded("b", "a"))
    for secs in range(12):
        task_stats.add_length(db, "main", "unit", secs)

    assert task_stats.lengths(db, "main") == {"unit": list(range(3, 12))}
    assert task_stats.cores_per_run(db, "main") == pytest.approx(1.5)
    found = stats.read(db, 60)
    assert (found.outcomes, found.tasks) == ({"landed": 1}, [("unit", 1, 4.0, 0, 1)])
    assert found.slot_secs == pytest.approx(10)


def test_forgetting_old_runs_never_frees_an_id(db):
    for _ in range(2):
        runs.end(db, start(db, 1).id, 5.0, "finished")
    runs.forget_before(db, 6.0)

    assert [run.id for run in runs.holding(db, [1])] == [2]
    assert start(db).id == 3


def test_a_newer_store_is_refused(db, connect):
    db.set_fact("version", str(schema.VERSION + 1))

    with pytest.raises(SluiceError, match="upgrade sluice"):
        connect()


def test_a_later_step_upgrades_a_store_and_keeps_its_rows(db, connect, monkeypatch):
    submission = submit(db)
    monkeypatch.setattr(schema, "STEPS", (*schema.STEPS, "CREATE TABLE later (x INTEGER)"))
    monkeypatch.setattr(schema, "VERSION", len(schema.STEPS))

    with connect() as upgraded:
        assert upgraded.has_table("later")
        assert submissions.live(upgraded) == [submission]


def test_an_outcome_and_its_row_in_the_outbox_are_stored_together_or_not_at_all(db):
    submit(db)
    told, cursor = [], OutboxCursor(db, "test")

    with suppress(InterruptedError), db.writing():
        transition(db, 1, ToLanded("b", "a"))
        raise InterruptedError
    transition(db, 1, ToLanding(run=None))
    cursor.deliver(told.extend)
    assert (told, submissions.get(db, 1).shown_state) == ([], "passed")

    transition(db, 1, ToLanded("b", "a"))
    transition(db, 1, ToWithdrawn())
    cursor.deliver(told.extend)
    assert [(s.number, s.state) for s in told] == [(1, "landed")]


def test_each_consumer_keeps_its_own_place_and_moves_on_only_after_success(db):
    def delivered(name):
        told = []
        OutboxCursor(db, name).deliver(told.extend)
        return [s.number for s in told]

    transition(db, submit(db).number, ToWithdrawn())
    with pytest.raises(ZeroDivisionError):
        OutboxCursor(db, "one").deliver(lambda _: 1 / 0)
    assert (delivered("one"), delivered("one"), delivered(None)) == ([1], [], [])

    outbox.forget_before(db, db.now() + 1)
    transition(db, submit(db).number, ToWithdrawn())
    assert (delivered("one"), delivered("other")) == ([2], [1, 2])


def test_a_check_cannot_land_and_a_submission_cannot_end_as_passed(db):
    for check, move in ((True, ToLanded("b", "a")), (False, ToPassed())):
        with pytest.raises(ValueError, match="cannot become"):
            transition(db, submit(db, check).number, move)
