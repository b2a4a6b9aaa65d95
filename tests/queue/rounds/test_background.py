"""Steps that outlast a round: who gets their results, and when they are given up."""

import threading

import pytest

from sluice.git import repository
from sluice.model.records import Landing, Link, Submission
from sluice.queue.rounds import background, lander
from sluice.queue.rounds.background import Background, InProgress
from sluice.queue.rounds.lander import Lander
from sluice.store import opening, submissions
from tests.fleet import REMOTE, publish
from tests.policies import policy
from tests.project import eventually


@pytest.fixture
def steps(monkeypatch):
    """Waits for no step, and takes any that was not asked for just now for unwanted."""
    monkeypatch.setattr(background, "_STEP_SECS", 0)
    monkeypatch.setattr(background, "_UNASKED_SECS", 0)
    return Background(wake=lambda: None)


def test_a_step_is_given_up_only_once_its_owner_has_had_a_round_or_has_left(steps):
    release = threading.Event()
    for owner in (1, 2, 3):
        with pytest.raises(InProgress):
            steps.run((owner,), "merging", lambda _: release.wait())

    steps.begin_pass({1, 2})
    steps.end_round({2})
    release.set()

    assert [steps.has((owner,)) for owner in (1, 2, 3)] == [True, False, False]


def test_a_fetch_that_took_long_is_not_stale_as_it_ends(project, steps):
    publish(project.policy(policy(main=REMOTE, unit="true")))
    repo, clock = repository.find(project.path), [0.0]
    target = Lander(repo, None, "main", steps, lambda: clock[0])
    with pytest.raises(InProgress):
        target.tip(fetched_after=0.0)
    eventually(lambda: steps.is_idle)
    clock[0] = 2 * lander._FETCH_EVERY

    assert [target.tip(fetched_after=0.0).commit for _ in range(2)] == [project.tip()] * 2


def test_one_landings_success_is_never_taken_for_anothers(project, steps):
    repo, base = repository.find(project.path), project.tip()
    ours, theirs = (Landing(base, (Link(n, project.branch(f"b{n}").tip("HEAD")),)) for n in (1, 2))
    release = threading.Event()
    with opening.for_writing(repo) as db:
        submissions.TABLE.insert(db, Submission(2, "main", "b2", "c", "me", "here", 0.0))
        target = Lander(repo, db, "main", steps, db.now)
        with pytest.raises(InProgress):
            target._finish(ours, lambda _: release.wait())
        release.set()
        eventually(lambda: steps.is_idle)

        assert not target.settle(theirs)
        second = submissions.get(db, 2)
        assert (second.state, second.ended, second.landed_as) == ("landing", None, None)
