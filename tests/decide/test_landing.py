"""What may land."""

import pytest

from sluice.decide.model import Entry, Land, Start, TaskProfile
from tests.decide.facts import PAST, decide, facts, failed, of_kind, passed

pytestmark = pytest.mark.quick


def test_the_longest_passed_prefix_lands():
    assert decide(facts(4, passed(1), passed(1, 2, 3))) == [Land((1, 2, 3))]


def test_an_empty_plan_lands_at_once_even_without_a_slot():
    assert decide(facts(1, plans={(1,): ()}, slots=0)) == [Land((1,))]


def test_passes_without_a_plan_only_call_for_a_gate():
    assert decide(facts(1, passed(1))._replace(plans={})) == [
        Start((1,), (), "gate", passed={"unit"})
    ]


def test_a_gate_runs_only_what_has_not_passed():
    tasks = {"unit": TaskProfile(10.0), "e2e": TaskProfile(10.0)}
    state = facts(1, passed(1), plans={(1,): tasks}, tasks=tasks)
    assert decide(state) == [Start((1,), ("e2e",), "gate", passed={"unit"})]


@pytest.mark.parametrize(
    "state",
    [
        pytest.param(facts(2, passed(1, 2, base="older")), id="another base"),
        pytest.param(facts(2, passed(2, 1)), id="out of order"),
        pytest.param(facts(2, passed(1, 2, 3)), id="a member has left"),
        pytest.param(facts(3, passed(1, 2, 3), batch=2), id="over the batch"),
        pytest.param(facts(1, passed(1), failed(1, at=20)), id="has failed since"),
        pytest.param(
            facts([Entry(1, 0), Entry(2, 0, policies=("old", "new"))], passed(1, 2)),
            id="a change of policy in a batch",
        ),
        pytest.param(facts(2, passed(2)), id="skips one untested"),
        pytest.param(facts(3, failed(1, 2), passed(1, 3)), id="skips one behind an unsettled one"),
        pytest.param(facts(2, failed(1, base="older"), passed(2)), id="skips on a stale failure"),
        pytest.param(
            facts([Entry(1, 0), Entry(2, 0, parents=(1,))], failed(1), passed(2)),
            id="lacks its parent",
        ),
    ],
)
def test_a_pass_is_not_enough(state):
    assert not of_kind(Land, decide(state))


def test_those_behind_suspects_land_past_them():
    queue = [Entry(1, 0, former_tips=frozenset({"older"})), Entry(2, 0), Entry(3, 0)]
    state = facts(queue, failed(1, base="older"), failed(2), passed(3), **PAST)
    assert decide(state) == [Land((3,))]


def test_a_probe_that_fails_a_task_outside_the_plan_holds_nothing_up():
    tasks = {"unit": TaskProfile(10.0), "docs": TaskProfile(1.0)}
    state = facts(1, failed(1, purpose="probe"), plans={(1,): ["docs"]}, tasks=tasks)
    assert decide(state) == [Start((1,), ("docs",), "gate")]
