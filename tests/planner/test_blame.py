"""Who may be blamed, and what is run until then."""

import pytest

from sluice.planner.model import Blame, Entry, Land, Start, Task
from sluice.planner.plan import plan
from tests.planner.facts import facts, failed, of_kind, passed, running

SOUND_TIP = passed(at=1)
FAILURE = failed(1, at=20)
CROWDED = failed(1, at=20, overlapped=True)
CONTROL = Start((), ("unit",), "control")
REPEAT = Start((1,), ("unit",), "repeat")
SAFE = Task(10.0, sharing="safe")


def test_a_failure_and_a_later_pass_without_it_blame_a_submission():
    control = passed(at=30)
    assert plan(facts(1, FAILURE, control)) == [Blame(1, "submission", FAILURE, control)]


def test_a_run_behind_serves_as_the_control_after_it_has_landed():
    queue = [Entry(1, 0, former_tips=frozenset({"older"}))]
    failure, control = failed(1, at=20, base="older"), passed(at=30)
    state = facts(queue, passed(base="older"), failure, control)
    assert plan(state) == [Blame(1, "submission", failure, control)]


@pytest.mark.parametrize(
    "control",
    [
        pytest.param(passed(at=29), id="began before the failure ended"),
        pytest.param(passed(at=30)._replace(started=0.0), id="replayed"),
        pytest.param(passed(at=30, base="elsewhere"), id="on another base"),
        pytest.param(passed(at=30, task="lint"), id="of another task"),
    ],
)
def test_other_passes_are_no_control(control):
    assert plan(facts(1, SOUND_TIP, FAILURE, control)) == [CONTROL]


def test_a_pass_behind_may_be_a_fix_if_the_tip_last_passed_long_ago():
    queue = [Entry(1, 0, former_tips=frozenset({"older"}))]
    results = passed(base="older"), failed(1, at=500, base="older"), passed(at=510)
    assert plan(facts(queue, *results)) == [REPEAT]
    assert of_kind(Blame, plan(facts(queue, *results, failed(1, at=520), passed(at=530))))


def test_a_pass_behind_is_not_enough_on_a_tip_that_never_passed():
    tasks = {"unit": Task(10.0), "e2e": Task(10.0)}
    actions = plan(facts(2, FAILURE, passed(2, at=30), plans={(2,): tasks}, tasks=tasks))
    assert actions[0] == CONTROL


def test_a_single_slot_goes_to_those_behind_whose_pass_is_the_control():
    assert plan(facts(2, SOUND_TIP, FAILURE, slots=1)) == [Start((2,), ("unit",), "gate")]


def test_nobody_is_blamed_with_another_unsettled_ahead():
    assert not of_kind(Blame, plan(facts(2, failed(2, at=20), passed(at=30))))


def test_a_failure_beside_another_run_is_repeated_alone():
    state = facts(1, SOUND_TIP, CROWDED, passed(at=30))
    assert plan(state) == [REPEAT._replace(alone=True)]


def test_two_crowded_failures_count_only_if_the_task_shares_safely():
    results = SOUND_TIP, CROWDED, failed(1, at=30, overlapped=True), passed(at=30)
    assert not of_kind(Blame, plan(facts(1, *results)))
    assert of_kind(Blame, plan(facts(1, *results, task=SAFE)))


def test_a_safe_task_has_its_repeat_and_control_side_by_side():
    assert plan(facts(1, SOUND_TIP, CROWDED, task=SAFE)) == [REPEAT, CONTROL]


def test_a_control_from_before_the_repeat_is_too_old():
    state = facts(1, SOUND_TIP, CROWDED, passed(at=30), failed(1, at=45), task=SAFE)
    assert plan(state) == [CONTROL]


def test_a_lone_repeat_gives_way_to_what_could_land_but_not_for_ever():
    state = facts(2, SOUND_TIP, CROWDED)
    assert plan(state) == [Start((2,), ("unit",), "gate")]
    assert plan(state._replace(now=100)) == [REPEAT._replace(alone=True)]
    assert plan(facts(3, SOUND_TIP, CROWDED, going=[running(7, 2, at=95)], now=100)) == []


def test_nothing_starts_beside_a_lone_run():
    assert plan(facts(3, SOUND_TIP, CROWDED, going=[running(7, 1, at=30, alone=True)])) == []


def test_a_flaky_task_gets_one_more_try():
    flaky = SAFE._replace(flaky=True)
    assert plan(facts(1, SOUND_TIP, FAILURE, passed(at=30), task=flaky)) == [REPEAT]
    assert plan(facts(1, FAILURE, passed(1, at=30), task=flaky)) == [Land((1,))]
    assert of_kind(Blame, plan(facts(1, FAILURE, failed(1, at=30), passed(at=40), task=flaky)))


def test_a_stopped_database_is_laid_to_the_target():
    tip = failed(at=30)
    assert plan(facts(1, SOUND_TIP, FAILURE, tip)) == [Blame(1, "target", FAILURE, tip)]


def test_a_failure_from_before_the_database_came_back_is_tried_again():
    assert plan(facts(1, SOUND_TIP, FAILURE, failed(at=30), passed(at=40))) == [REPEAT]


def test_a_failure_of_the_tip_from_before_the_submission_came_is_checked_again():
    assert plan(facts([Entry(1, 15.0)], failed(at=1), FAILURE)) == [CONTROL]


def test_a_control_that_dies_in_setup_is_laid_to_the_target():
    tip = failed(at=30, task="setup")
    assert plan(facts(1, FAILURE, tip)) == [Blame(1, "target", FAILURE, tip)]


def test_a_fix_further_back_is_tried_before_the_target_is_blamed():
    results = [FAILURE, failed(at=30)]
    assert {start.members for start in plan(facts(3, *results))} >= {(1, 2, 3), (2,), (3,)}
    assert plan(facts(3, *results, passed(1, 2, 3, at=40))) == [Land((1, 2, 3))]
    results += [failed(1, 2, 3, at=40), failed(2, at=40), failed(3, at=40)]
    assert plan(facts(3, *results)) == [Blame(1, "target", *results[:2])]
