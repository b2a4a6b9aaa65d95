"""Who is tested, who waits and who ends, given how each merges."""

import pytest

from sluice.decide.lineup import (
    YIELD_SECS,
    AddsNothing,
    Conflicts,
    Faulted,
    Merged,
    Merging,
    Orphaned,
    Queued,
    line_up,
)

pytestmark = pytest.mark.quick

CLEAN, NEW_POLICY = Merged(("old",)), Merged(("old", "new"))
CONFLICT = Conflicts(("README",), (1,))


def lineup(merges, *queue):
    """`merges` is by number, or by what is ahead and the number. Any other merges cleanly."""
    queue = queue or (Queued(1), Queued(2), Queued(3))
    return line_up(queue, lambda ahead, n: merges.get((ahead, n), merges.get(n, CLEAN)), 9, {})


def test_a_conflict_with_one_ahead_waits_and_one_with_the_tip_ends():
    found = lineup({((1,), 2): CONFLICT, 3: CONFLICT})
    assert found.held == {2: "conflicts with #1 in README; waits for that outcome"}
    assert (list(found.ready), found.ended) == ([1], {3: CONFLICT})


def test_a_change_of_policy_that_waits_keeps_those_behind_it_waiting():
    assert (
        lineup({((1,), 2): CONFLICT, 2: NEW_POLICY}).held[3]
        == "waits for #2, which changes the policy"
    )


def test_a_child_waits_with_its_parent_and_ends_with_it():
    queue = Queued(1), Queued(2), Queued(3, (2,)), Queued(4, (9,), lost_parent=9)
    found = lineup({((1,), 2): CONFLICT}, *queue)
    assert (found.held[3], found.ended) == ("is stacked on #2", {4: Orphaned(9)})


def test_only_what_adds_nothing_to_the_tip_itself_has_landed():
    found = lineup({((1,), 2): AddsNothing(), 3: AddsNothing()})
    assert (list(found.held), list(found.ended)) == ([2], [3])


def test_others_go_ahead_of_a_slow_merge_but_not_for_ever():
    assert list(lineup({1: Merging(0.1)}).ready) == []
    assert lineup({1: Merging(5)}).ready[3].members == (2, 3)
    assert lineup({1: Merging(YIELD_SECS)}).held[2] == "waits for #1 to be merged"


def test_only_one_slow_merge_gives_way():
    assert lineup({1: Merging(5), 2: Merging(5)}).held[3] == "waits for #2 to be merged"


def test_a_fault_ends_a_submission_only_if_it_repeats_and_others_merge():
    assert lineup({1: Faulted("no", 2, others_merge=True)}).ended == {}
    assert lineup({1: Faulted("no", 99, others_merge=False)}).ended == {}
    assert list(lineup({1: Faulted("no", 3, others_merge=True)}).ended) == [1]
