"""Who may be blamed, and what is run until then."""

import pytest

from sluice.decide.model import Blame, Entry, Flaked, FlakeRecord, Land, Start, Strike, TaskProfile
from sluice.decide.verdicts.chance import MAX_IN_A_ROW
from tests.decide.facts import (
    PAST,
    SAFE,
    STEADY,
    decide,
    facts,
    failed,
    of_kind,
    passed,
    running,
    starts,
)

pytestmark = pytest.mark.quick

FIRST, CONTROL, REPEAT = failed(1, at=20), passed(at=30), failed(1, at=40)
CROWDED = failed(1, at=20, overlapped=True)
PASSED_BY = [Entry(1, 0, former_tips=frozenset({"older"}))]
TWO_HOSTS = {"hosts": frozenset({"a", "b"})}


def cause(state):
    return [blame.cause for blame in of_kind(Blame, decide(state))]


def test_two_failures_with_a_pass_of_the_tip_between_them_blame_a_submission():
    assert decide(facts(1, FIRST, CONTROL, REPEAT)) == [
        Blame(1, "submission", REPEAT, CONTROL, 2, 2)
    ]


def test_one_failure_is_never_enough():
    assert starts(facts(1, FIRST)) == [("control",)]
    assert starts(facts(1, FIRST, CONTROL)) == [("repeat", 1)]


def test_an_outage_that_ends_before_any_control_blames_nobody():
    assert starts(facts(1, FIRST, failed(1, at=30), passed(at=40))) == [("repeat", 1)]


def test_a_tip_that_has_just_gone_bad_with_its_fix_queued_blames_nobody():
    before, fix = passed(at=1, base="older"), passed(at=30, purpose="gate")
    results = before, failed(1, at=20, base="older"), fix, failed(1, at=30, base="older")

    (repeat,) = decide(facts(PASSED_BY, *results, **PAST))

    assert (repeat.purpose, repeat.former_tip) == ("repeat", None)


def test_a_run_behind_serves_as_the_control_once_it_has_landed():
    results = failed(1, at=20, base="older"), passed(at=30, purpose="gate"), REPEAT
    assert cause(facts(PASSED_BY, *results, **PAST)) == ["submission"]


def test_a_landings_run_is_no_control_if_it_had_kept_files():
    results = failed(1, at=20, base="older"), passed(at=30, purpose="gate"), REPEAT
    assert starts(facts(PASSED_BY, *results, keeps_files=True, **PAST)) == [("control",)]


def test_a_repeat_goes_back_to_the_tip_of_its_control():
    results = failed(1, at=20, base="older"), passed(at=30, base="older")
    assert [start.former_tip for start in decide(facts(PASSED_BY, *results, **PAST))] == ["older"]


def test_a_repeat_does_not_go_back_to_a_tip_on_which_an_earlier_task_stops_it():
    results = failed(1, at=20, base="older"), passed(at=30, base="older")
    stopped, cleared = failed(1, at=40, base="older", task="build"), passed(1, at=50, task="build")
    tasks = {"build": STEADY, "unit": STEADY}

    runs = decide(facts(PASSED_BY, *results, stopped, cleared, tasks=tasks, **PAST))

    assert [(run.purpose, run.former_tip) for run in runs] == [("control", None)]


def test_a_batchs_failure_counts_once_the_rest_has_passed_without_it():
    results = failed(1, 2, at=10), CONTROL, REPEAT
    tasks = {"unit": STEADY, "e2e": STEADY}
    options = {"tasks": tasks, "plans": {(2,): tasks}}
    assert cause(facts(2, *results, **options)) == []
    assert cause(facts(2, *results, passed(2, at=50), **options)) == ["submission"]


@pytest.mark.parametrize(
    "control",
    [
        pytest.param(passed(at=29), id="began before the failure ended"),
        pytest.param(passed(at=30, state="replayed", purpose="gate"), id="replayed"),
        pytest.param(passed(at=30, base="elsewhere"), id="on another base"),
        pytest.param(passed(at=30, task="lint"), id="of another task"),
        pytest.param(passed(at=30, host="b"), id="on another host"),
        pytest.param(passed(at=30, tasks=("build", "unit")), id="with other work before it"),
    ],
)
def test_other_passes_are_no_control(control):
    assert cause(facts(1, FIRST, control, REPEAT)) == []


def test_a_control_and_a_repeat_do_the_work_of_the_run_that_failed():
    failure = failed(1, at=20, tasks=("build", "unit", "e2e"))
    assert {start.tasks for start in decide(facts(1, failure, task=SAFE))} == {("build", "unit")}
    side_by_side = facts(1, failure, task=SAFE, jobs=2)
    assert {start.tasks for start in decide(side_by_side)} == {("build", "unit", "e2e")}


def test_each_failure_is_confirmed_on_its_own_host():
    results = failed(1, at=20, host="a"), failed(2, at=21, host="b"), passed(at=35, host="b")
    first = decide(facts(2, *results, **TWO_HOSTS))[0]
    assert (first.purpose, first.hosts) == ("control", {"a"})


def test_a_host_that_fails_the_tip_gets_no_more_runs_and_blames_nobody():
    results = [failed(*members, at=at, host="a") for at, members in ((20, [1]), (30, []), (40, []))]
    (gate,) = decide(facts(1, *results, **TWO_HOSTS))
    assert (gate.purpose, gate.hosts) == ("gate", {"b"})


def test_a_single_slot_goes_to_those_behind_whose_pass_is_the_control():
    assert starts(facts(2, FIRST, slots=1)) == [("gate", 2)]


def test_nobody_is_blamed_with_another_unsettled_ahead():
    assert cause(facts(2, failed(2, at=20), CONTROL, failed(2, at=40))) == []


def test_a_failure_beside_another_run_is_repeated_alone():
    assert starts(facts(1, CROWDED, CONTROL)) == [("repeat", 1, "alone")]


def test_two_crowded_failures_count_only_if_the_task_shares_safely():
    results = CROWDED, CONTROL, failed(1, at=40, overlapped=True)
    assert cause(facts(1, *results)) == []
    assert cause(facts(1, *results, task=SAFE)) == ["submission"]


def test_a_safe_task_has_its_repeat_and_control_side_by_side():
    assert starts(facts(1, CROWDED, task=SAFE)) == [("control",), ("repeat", 1)]


def test_a_control_is_not_run_again_while_its_repeat_goes_on():
    going = [running(7, 1, at=30, purpose="repeat")]
    assert decide(facts(1, CROWDED, CONTROL, task=SAFE, going=going, now=100)) == []


def test_a_repeat_that_must_run_alone_gives_way_to_what_could_land_but_not_for_ever():
    assert starts(facts(2, CROWDED, CONTROL)) == [("gate", 2)]
    assert starts(facts(2, CROWDED, CONTROL, now=100)) == [("repeat", 1, "alone")]
    assert decide(facts(3, CROWDED, CONTROL, going=[running(7, 2, at=95)], now=100)) == []


def test_nothing_starts_beside_a_run_that_must_be_alone():
    going = [running(7, 1, at=40, purpose="repeat", alone=True)]
    assert decide(facts(3, CROWDED, CONTROL, going=going)) == []


def failures_to_blame(task):
    for count in range(2, 20):
        earlier = [failed(1, at=10 * n) for n in range(1, count)]
        if found := cause(facts(1, *earlier, passed(at=300), failed(1, at=310), task=task)):
            return count, *found
    return None


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (FlakeRecord(), (3, "submission")),
        (FlakeRecord(passes=50), (2, "submission")),
        (FlakeRecord(passes=95, flakes=5), (3, "submission")),
        (FlakeRecord(passes=75, flakes=25), (6, "submission")),
        (FlakeRecord(passes=50, flakes=50), (MAX_IN_A_ROW, "submission")),
        (FlakeRecord(passes=10, flakes=90), (MAX_IN_A_ROW, "flaky")),
    ],
)
def test_the_more_a_task_has_flaked_the_more_failures_it_takes(record, expected):
    assert failures_to_blame(TaskProfile(10.0, record=record)) == expected


def test_a_queue_with_one_run_at_a_time_needs_only_two_failures():
    results, options = (FIRST, CONTROL, REPEAT), {"task": TaskProfile(10.0)}
    assert cause(facts(1, *results, **options)) == []
    assert cause(facts(1, *results, **options, parallel=1)) == ["submission"]


def test_a_task_that_the_policy_calls_flaky_gets_one_more_try():
    assert failures_to_blame(STEADY._replace(flaky=True)) == (3, "submission")


def test_one_failure_and_a_pass_are_a_flake_and_land():
    results = FIRST, passed(1, at=30)
    assert of_kind(Flaked, decide(facts(1, *results))) == [Flaked(FIRST, collided=False)]
    assert decide(
        facts(1, FIRST._replace(report=FIRST.report._replace(flaked=True)), results[1])
    ) == [Land((1,))]


def test_after_two_failures_it_takes_two_passes_in_a_row():
    results = [FIRST, failed(1, at=30), passed(1, at=40)]
    (again,) = decide(facts(1, *results))
    assert (again.members, again.fresh) == ((1,), True)
    assert len(of_kind(Flaked, decide(facts(1, *results, passed(1, at=50))))) == 2


@pytest.mark.parametrize(("blames", "passes"), [(0, 2), (1, 2), (2, 3), (9, 8)])
def test_failures_follow_a_change_into_its_next_submission(blames, passes):
    strikes = [Strike(n + 50, "unit", "old", 2, blamed=n < blames) for n in range(max(blames, 1))]
    queue = [Entry(1, 0, strikes=tuple(strikes))]

    def lands(count):
        results = [passed(1, at=10 * n) for n in range(count)]
        return decide(facts(queue, *results)) == [Land((1,))]

    assert (lands(passes - 1), lands(passes)) == (False, True)


def test_a_kill_is_a_lost_run_the_first_time_and_a_failure_after_that():
    kills = [failed(1, at=at, exit_code=137) for at in (10, 20, 40)]
    assert starts(facts(1, kills[0])) == [("gate", 1)]
    assert starts(facts(1, *kills[:2])) == [("control",)]
    assert cause(facts(1, *kills[:2], CONTROL, kills[2])) == ["submission"]


def test_the_target_too_must_fail_twice():
    assert starts(facts(1, FIRST, failed(at=30))) == [("control",)]
    tip = failed(at=40)
    assert decide(facts(1, FIRST, failed(at=30), tip)) == [Blame(1, "target", FIRST, tip, 1, 1)]


def test_a_flake_of_the_tip_is_counted_as_one():
    flake = failed(at=30)
    assert Flaked(flake, collided=False) in decide(facts(1, FIRST, flake, passed(at=40)))


def test_failures_from_before_the_database_came_back_count_for_nothing():
    results = FIRST, failed(at=30), failed(at=40), passed(at=50)
    assert starts(facts(1, *results)) == [("gate", 1)]


def test_a_failure_of_the_tip_from_before_the_submission_came_is_checked_once_more():
    old = failed(at=1), failed(at=2)
    assert starts(facts([Entry(1, 15.0)], *old, FIRST)) == [("control",)]
    assert cause(facts([Entry(1, 15.0)], *old, FIRST, failed(at=30))) == ["target"]


def test_a_control_that_dies_in_setup_means_that_the_checks_cannot_start():
    tips = [failed(at=at, task="setup") for at in (30, 40, 50)]
    assert cause(facts(1, FIRST, *tips)) == ["setup"]


def test_a_branch_that_fixes_one_task_and_breaks_another_is_blamed_for_that_one():
    both = ("lint", "unit")
    red = [failed(at=at, task="lint", tasks=both) for at in (30, 40)]
    results = [failed(1, at=20, tasks=both), *red]
    options = {"tasks": dict.fromkeys(both, STEADY)}

    (control,) = decide(facts(1, *results, **options))

    assert control.tasks == ("unit",)
    assert cause(facts(1, *results, passed(at=50), failed(1, at=60), **options)) == ["submission"]


def test_a_fix_further_back_is_tried_before_the_target_is_blamed():
    results = [FIRST, failed(at=30), failed(at=40)]
    assert starts(facts(3, *results)) == [("gate", 1, 2, 3), ("gate", 2), ("gate", 3)]
    assert decide(facts(3, *results, passed(1, 2, 3, at=50))) == [Land((1, 2, 3))]
    results += [failed(1, 2, 3, at=50), failed(2, at=50), failed(3, at=50)]
    assert cause(facts(3, *results)) == ["target"]


def test_a_change_of_policy_is_run_under_both_and_needs_a_pass_under_each():
    queue = [Entry(1, 0, policies=("old", "new")), Entry(2, 0)]
    runs = of_kind(Start, decide(facts(queue)))
    assert [(start.members, start.policy) for start in runs] == [((1,), "old"), ((1,), "new")]
    assert [start.policy for start in decide(facts(queue, passed(1)))] == ["new"]
    assert decide(facts(queue, passed(1), passed(1, policy="new"))) == [Land((1,))]
