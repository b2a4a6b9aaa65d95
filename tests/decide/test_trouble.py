"""Whole queues that meet hangs, overload, collisions and red targets. All times are simulated."""

import pytest

from sluice.queue.rounds import round
from sluice.store import targets, task_stats
from tests.decide.oracle import JudgedWorld
from tests.decide.world import SETUP, Change, Check, World


def settle(world, *changes):
    numbers = [world.submit(change) for change in changes]
    world.drain()
    return [world.outcomes[number] for number in numbers]


def took(world, number):
    return world.submission(number).ended - world.submission(number).submitted


def flakes(world):
    return dict(world.db.rows("SELECT task, COUNT(*) FROM results WHERE flaked = 1 GROUP BY task"))


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("task", ["unit", SETUP])
def test_others_land_past_a_hang_long_before_its_timeout(slots, task):
    world = JudgedWorld({"unit": Check(2)}, slots=slots, timeout=600, timer=1)

    ended = settle(world, Change(task, how="hangs"), Change(), Change())

    assert ended == ["submission", "landed", "landed"]
    assert took(world, 3) < 70
    assert world.submission(1).failure.timed_out
    assert sum(not run.cancelled for run in world.runs) <= 8


def test_a_repeat_that_hangs_with_the_host_to_itself_lets_the_others_go_on():
    world = JudgedWorld({"unit": Check(2)}, timer=1)
    world.submit(Change("unit"))
    world.submit(Change("unit"))
    world.round()
    world.advance(world.now + 1)
    world.truth.changes[1] = Change("unit", how="hangs")
    world.advance(world.now + 60)
    assert any(run.alone and run.hang for run in world.runs)

    late = world.submit()
    world.advance(world.now + 10)

    assert world.outcomes == {late: "landed"}


def test_failures_that_wait_behind_a_hang_do_not_crowd_out_sound_work():
    world = JudgedWorld({"unit": Check(2)}, slots=1, batch=1, timer=1)
    for change in (Change("unit", how="hangs"), *[Change("unit")] * 6, Change()):
        world.submit(change)

    world.advance(world.now + 120)

    assert world.outcomes == {8: "landed"}


@pytest.mark.parametrize("how", ["fails", "hangs"])
def test_a_suspect_that_is_slow_to_merge_is_settled_while_others_keep_landing(how):
    world = JudgedWorld({"unit": Check(2)}, timeout=60, timer=0.5)
    world.submit(Change("unit", how=how, merge_secs=3))
    world.round()
    world.advance(world.now + 4)
    for _ in range(100):
        if world.submission(1).ended is None:
            world.submit()
            world.round()
            world.advance(world.now + 2.5)

    assert world.outcomes.get(1) == "submission"


def test_a_push_from_outside_does_not_undo_two_failures():
    world = JudgedWorld({"unit": Check(2)})
    world.submit(Change("unit"))
    world.round()
    while sum(not each.passed for each in world.hosts.executions if each.ended) < 2:
        world.advance(world.now + 1)
    world.push(Change(mends=1))

    world.drain()

    assert sum(each.passed for each in world._with(1, "unit")) == 2


def test_a_task_is_not_hung_before_ten_times_its_length():
    world = JudgedWorld({"unit": Check(5)}, timer=1)
    world.submit(Change("unit", how="hangs"))
    world.round()
    world.advance(world.now + 49)
    assert world.runs[0].hang is None
    world.advance(world.now + 2)
    assert world.runs[0].hang.task == "unit"


def test_a_timeout_is_the_targets_if_the_same_work_times_out_on_the_tip():
    world = JudgedWorld({"one": Check(4), "two": Check(4)}, timeout=6)

    assert settle(world, Change()) == ["target"]
    assert {run.tasks for run in world.runs} == {("one", "two")}


def test_fewer_go_at_once_after_runs_have_timed_out_together():
    world = JudgedWorld({"unit": Check(2, contends=True)}, timeout=6, batch=1)

    assert settle(world, *[Change()] * 12) == ["landed"] * 12
    assert sum(run.how == "timeout" for run in world.runs) == 4
    assert "fewer runs at once" in targets.get(world.db, "main").note


def test_a_hang_that_looks_like_overload_slows_the_queue_only_until_the_next_pass():
    world = JudgedWorld({"unit": Check(2)}, timeout=15, batch=1)

    ended = settle(world, Change("unit", how="hangs"), *[Change()] * 8)

    assert ended == ["submission", *["landed"] * 8]
    assert targets.get(world.db, "main").note is None


@pytest.mark.parametrize("task", ["unit", SETUP])
def test_a_task_that_collides_takes_turns_and_so_does_setup(task):
    checks = {"unit": Check(2), SETUP: Check(1)} | {task: Check(2, collides=True)}
    world = JudgedWorld(checks, batch=1)
    assert settle(world, *[Change()] * 4) == ["landed"] * 4
    assert targets.get(world.db, "main").serial == (task,)
    before = len(world.hosts.executions)

    assert settle(world, *[Change()] * 6) == ["landed"] * 6
    assert [each.trouble for each in world.hosts.executions[before:] if each.trouble] == []


def test_one_flake_in_a_batch_is_counted_and_makes_nothing_take_turns():
    world = JudgedWorld({"unit": Check(2)})
    for _ in range(8):
        world.submit()
    world.round()
    world.advance(world.now + 1)
    going = [each for each in world.hosts.executions if each.task == "unit"]
    max(going, key=lambda each: len(each.run.members)).trouble = "flake"
    world.drain()

    assert set(world.outcomes.values()) == {"landed"}
    assert flakes(world) == {"unit": 1}
    assert targets.get(world.db, "main").serial == ()


def test_a_broken_branch_and_an_outage_leave_no_flake_on_record():
    world = JudgedWorld({"unit": Check(2, uses_database=True)})
    assert settle(world, Change("unit"), Change()) == ["submission", "landed"]
    world.outage = "outage"
    assert settle(world, Change(), Change()) == ["target"] * 2
    world.outage = None

    assert settle(world, Change()) == ["landed"]
    assert task_stats.flake_record(world.db, "main", "unit")[1] == 0


def test_a_red_target_is_established_once_and_each_branch_is_run_once():
    world = JudgedWorld({"unit": Check(2)})
    world.push(Change("unit"))

    assert settle(world, *[Change()] * 12) == ["target"] * 12
    assert sum(run.purpose == "control" for run in world.runs) == 3
    assert len(world.runs) <= 24
    assert took(world, 13) <= 8 * 2


def test_a_long_queue_on_a_red_target_is_not_run_as_a_whole_for_each_verdict():
    world = World({"unit": Check(2)}, batch=16)
    world.push(Change("unit"))

    assert settle(world, *[Change()] * 80) == ["target"] * 80
    assert len(world.runs) <= 105


def test_a_fix_lands_from_far_back_although_a_broken_branch_hides_it():
    world = JudgedWorld({"unit": Check(2)})
    breakage = world.push(Change("unit"))

    ended = settle(world, *[Change()] * 8, Change("unit"), Change(mends=breakage), Change())

    assert ended[-2:] == ["landed", "landed"]
    assert "submission" not in ended[:8]


def test_one_that_skips_the_old_policy_and_fails_is_settled_on_a_red_target_too():
    world = JudgedWorld({"unit": Check(2)})
    breakage = world.push(Change("unit"))
    assert settle(world, Change()) == ["target"]

    ended = settle(world, Change(policy="comment", skips_old_policy=True), Change(mends=breakage))

    assert ended[1] == "landed"
    assert len(world.runs) <= 14


def test_work_moves_away_from_a_host_that_fails_everything():
    world = JudgedWorld({"unit": Check(2)}, hosts=2, batch=1)
    world.sick.add("host0")

    assert settle(world, *[Change()] * 6) == ["landed"] * 6


def test_a_change_that_often_fails_does_not_land_by_being_submitted_again_and_again():
    landed = 0
    for seed in range(12):
        world = World({"unit": Check(2)}, seed=seed)
        ended = settle(world, Change("unit", chance=0.9))
        while ended != ["landed"] and len(world.ended) < 12:
            ended = settle(world, Change("unit", chance=0.9, same_as=1))
        landed += ended == ["landed"] and len(world.ended) > 1
    assert landed == 0


def test_a_bug_in_a_round_holds_the_queue_and_fails_nobody(monkeypatch):
    world, faults = World({"unit": Check(2)}, timer=1), []
    world.fault = faults.append
    world.restart_driver()
    with monkeypatch.context() as patch:
        patch.setattr(round, "plan", lambda facts: 1 / 0)
        for _ in range(3):
            world.submit()
        world.advance(world.now + 300)

    assert len(world.queue) == 3
    assert "paused by a bug in sluice: ZeroDivisionError" in targets.get(world.db, "main").hold
    assert sum("Traceback" in fault for fault in faults) == 1
    world.drain()
    assert set(world.outcomes.values()) == {"landed"}


def test_a_bug_that_goes_with_one_submission_ends_only_that_one(monkeypatch):
    world = World({"unit": Check(2)}, timer=1)
    merge = world.truth.merge
    monkeypatch.setattr(world.truth, "merge", lambda *a: 1 / 0 if a[2].number == 1 else merge(*a))
    world.fault = lambda message: None
    world.restart_driver()

    assert settle(world, Change(), Change()) == ["error", "landed"]
