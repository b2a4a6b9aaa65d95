"""What runs, and how whole queues fare. All times here are simulated."""

import pytest

from sluice.decide.model import Cancel, Entry, Sharing, Start, TaskProfile
from sluice.decide.prestart import plan_after_landing
from tests.decide.facts import decide, facts, failed, of_kind, passed, running
from tests.decide.oracle import JudgedWorld
from tests.decide.world import Change, Check

THREE_TASKS = {"e2e": TaskProfile(40.0), "unit": TaskProfile(15.0), "lint": TaskProfile(3.0)}


def test_a_gate_starts_with_the_cheap_tasks():
    assert decide(facts(1, tasks=THREE_TASKS)) == [Start((1,), ("lint", "unit", "e2e"), "gate")]


def test_a_culprit_is_probed_for_with_the_task_that_failed():
    group = range(1, 9)
    state = facts(8, passed(*group, task="lint"), failed(*group), tasks=THREE_TASKS)
    starts = decide(state._replace(plans={}))
    assert sum(start.tasks[0] == "unit" for start in starts) >= 3


def test_a_group_that_lost_a_member_does_not_hide_a_later_failure():
    queue = [Entry(number, 0) for number in range(2, 18)]
    state = facts(queue, failed(1, 2), failed(*range(2, 18), at=20), slots=1)
    (start,) = decide(state)
    assert len(start.members) <= 10


def test_testing_goes_past_a_culprit_before_it_is_settled():
    tasks = {"unit": TaskProfile(10.0), "e2e": TaskProfile(10.0)}
    state = facts(4, passed(1), failed(1, 2), plans={(1,): tasks}, tasks=tasks)
    assert {(1,), (1, 3, 4)} <= {start.members for start in decide(state)}


def test_a_young_run_gives_way_and_an_old_one_finishes():
    state = facts([Entry(1, 0), Entry(2, 0), Entry(3, 1.1)], going=[running(7, 1, 2)], slots=1)
    assert decide(state._replace(now=1.1)) == [
        Cancel(7, "its slot is worth more to other runs"),
        Start((1, 2, 3), ("unit",), "gate"),
    ]
    assert decide(state._replace(now=9)) == []


def test_a_run_that_holds_a_culprit_is_cancelled():
    assert Cancel(7, "#1 cannot land with it") in decide(
        facts(3, passed(), failed(1, at=20), going=[running(7, 1, 2, 3, at=25)])
    )


@pytest.mark.parametrize("slots", [0, 1])
def test_runs_finish_when_their_slots_are_taken_away(slots):
    assert decide(facts(5, going=[running(7, 1), running(8, 1, 2)], slots=slots)) == []


def test_a_batch_of_one_tests_each_commit_several_at_once():
    starts = decide(facts(9, batch=1))
    assert [start.members for start in starts] == [(1,), (1, 2), (1, 2, 3), (1, 2, 3, 4)]


def test_a_colliding_task_runs_one_at_a_time():
    assert len(decide(facts(9, task=TaskProfile(10.0, sharing={"": Sharing(collisions=2)})))) == 1


def test_what_does_not_merge_is_not_asked_for_again():
    state = facts(4, passed(), failed(1, at=20), unbuildable=frozenset({(2, 3)}))
    assert [start.members for start in of_kind(Start, decide(state))] == [(2,)]


@pytest.mark.parametrize(("slots", "limit"), [(4, 13), (1, 27)])
@pytest.mark.parametrize("history", [False, True])
def test_a_burst_with_two_broken_is_settled_in_time(slots, limit, history):
    world = JudgedWorld({"unit": Check(2)}, slots=slots, startup=0.15, history=history)
    for number in range(1, 17):
        world.submit(Change("unit" if number in (5, 12) else None))
        world.round()
        world.advance(world.now + 0.07)
    world.drain()
    assert [n for n, outcome in sorted(world.outcomes.items()) if outcome != "landed"] == [5, 12]
    assert world.now - world.submission(1).submitted <= limit


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("collides", [False, True])
def test_nobody_starves_under_a_steady_stream(slots, collides):
    world = JudgedWorld({"unit": Check(10, collides=collides)}, slots=slots)
    for number in range(1, 101):
        world.submit(Change("unit" if number == 2 else None))
        world.round()
        world.advance(world.now + 2)
    assert [world.outcomes.get(n) for n in (1, 2, 3)] == ["landed", "submission", "landed"]


@pytest.mark.parametrize("batch", [1, 64])
def test_a_fix_repairs_a_broken_target_for_those_ahead_of_it(batch):
    world = JudgedWorld({"unit": Check(10)}, batch=batch)
    breakage = world.push(Change("unit"))
    for change in (Change(), Change(), Change(mends=breakage), Change()):
        world.submit(change)
    world.drain()
    assert set(world.outcomes.values()) == {"landed"}


def test_of_two_that_fail_together_the_later_is_blamed():
    world = JudgedWorld({"unit": Check(10)})
    for number in range(1, 9):
        world.submit(Change("unit", only_with=2) if number == 6 else Change())
    world.drain()
    assert {n: o for n, o in world.outcomes.items() if o != "landed"} == {6: "submission"}


def test_the_next_gate_starts_while_a_landing_is_under_way():
    state = facts(2, passed(1), slots=1, batch=1)
    assert plan_after_landing(state, (1,)) == [Start((1, 2), ("unit",), "gate")]
    assert plan_after_landing(state._replace(going=[running(7, 1, 2)]), (1,)) == []
