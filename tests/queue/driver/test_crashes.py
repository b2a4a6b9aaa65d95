"""Short forms of the trials in bench/crashes.py."""

import pytest

from tests import chaos


def test_any_process_can_be_killed_at_any_instant(tmp_path, home):
    killed, ended = chaos.random_kills(tmp_path, home, kills=15, seed=1)

    assert killed.total() == 15
    assert ended["landed"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_driver_can_be_killed_at_each_step_of_a_landing(tmp_path, home, when):
    assert chaos.kills_around_landing(tmp_path, home, range(6), [when]) >= 4


def test_a_crowd_of_agents_is_settled_once_each(tmp_path):
    assert chaos.crowd(tmp_path, agents=12, each=3, seed=1).total() == 36
