"""The promises hold whatever happens, in whatever order, through the real store and rounds."""

import re
import sys
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sluice.decide.model import Blame, Cancel, Land, Start
from sluice.decide.plan import plan
from tests.decide.oracle import JudgedWorld
from tests.decide.world import EXTRA, SETUP, Change, Check

TASKS = ("build", "unit", "e2e")
tasks = st.sampled_from(TASKS)
picks = st.integers(0, 20)
rarely = st.sampled_from([False, False, True])


class Queue(RuleBasedStateMachine):
    def __init__(self, **fixed):
        super().__init__()
        self.fixed, self.world = fixed, None

    @initialize(
        slots=st.sampled_from([4, 1, 2, 8]),
        hosts=st.sampled_from([1, 1, 2]),
        batch=st.sampled_from([64, 1, 3]),
        jobs=st.sampled_from([1, 1, 2]),
        timeout=st.sampled_from([80, 16]),
        flaky=st.sampled_from([None, "unit", SETUP]),
        crowded=st.sampled_from([None, None, "collides", "contends", "setup collides"]),
        opaque=rarely,
        paths=st.booleans(),
        history=st.booleans(),
        database=st.sampled_from(["e2e", "build", SETUP]),
        seed=st.integers(0, 1000),
    )
    def start(self, **drawn):
        options = drawn | self.fixed
        flaky, crowded, database = map(options.pop, ("flaky", "crowded", "database"))
        checks = {
            SETUP: Check(0.1, collides=crowded == "setup collides"),
            "build": Check(1, timeout=12),
            "unit": Check(2),
            "e2e": Check(
                5, ("build",), collides=crowded == "collides", contends=crowded == "contends"
            ),
            EXTRA: Check(1),
        }
        checks[database] = replace(checks[database], uses_database=True)
        if flaky:
            checks[flaky] = replace(checks[flaky], flakes=0.25)
        self.world = JudgedWorld(checks, timer=5, **options)
        self.slots, self.breakage = dict(self.world.slots), None

    def pick(self, index):
        return self.world.queue[index % len(self.world.queue)].number

    def blamed(self):
        return [n for n, outcome in self.world.outcomes.items() if outcome == "submission"]

    def submit(self, *changes):
        for change in changes:
            self.world.submit(change)
        self.world.round()

    @rule(count=st.integers(1, 5))
    def submit_sound(self, count):
        self.submit(*[Change()] * count)

    @rule(
        task=st.sampled_from([*TASKS, SETUP]),
        how=st.sampled_from(["fails", "fails", "hangs", "is killed"]),
        chance=st.sampled_from([1, 1, 0.75]),
    )
    def submit_broken(self, task, how, chance):
        self.submit(Change(breaks=task, how=how, chance=chance))

    @rule(task=tasks)
    def submit_racy_until_it_ends_and_again(self, task):
        racy = Change(breaks=task, chance=0.6)
        self.submit(racy)
        self.world.advance(self.world.now + 40)
        self.submit(replace(racy, same_as=len(self.world.truth.changes)))

    @precondition(blamed)
    @rule(index=picks)
    def submit_again(self, index):
        number = self.blamed()[index % len(self.blamed())]
        change = self.world.truth.changes[number]
        self.submit(replace(change, same_as=change.same_as or number, after=None))

    @rule(skips=st.frozensets(tasks))
    def submit_narrow(self, skips):
        self.submit(Change(skips=skips))

    @rule(
        policy=st.sampled_from(["comment", EXTRA]),
        breaks=st.sampled_from([None, None, EXTRA]),
        skips_old=rarely,
    )
    def submit_policy(self, policy, breaks, skips_old):
        self.submit(Change(policy=policy, breaks=breaks, skips_old_policy=skips_old))

    @rule()
    def submit_slow_to_merge(self):
        self.submit(Change(merge_secs=7))

    @precondition(lambda self: self.world.queue)
    @rule(index=picks, task=tasks)
    def submit_half_of_a_pair(self, index, task):
        self.submit(Change(breaks=task, only_with=self.pick(index)))

    @precondition(lambda self: self.world.queue)
    @rule(index=picks, mends=st.booleans())
    def submit_stacked(self, index, mends):
        parent = self.pick(index)
        self.submit(Change(after=parent, mends=parent if mends else None))

    @precondition(lambda self: self.breakage)
    @rule()
    def submit_fix(self):
        self.submit(Change(mends=self.breakage))

    @rule(task=st.none() | tasks, how=st.sampled_from(["fails", "fails", "hangs"]))
    def move_target(self, task, how):
        number = self.world.push(Change(breaks=task, how=how, mends=self.breakage))
        self.breakage = number if task else None
        self.world.round()

    @precondition(lambda self: self.world.queue)
    @rule(index=picks)
    def withdraw(self, index):
        self.world.withdraw(self.pick(index))
        self.world.round()

    @precondition(lambda self: self.world.hosts.processes)
    @rule(index=picks)
    def lose_run(self, index):
        going = list(self.world.hosts.processes)
        self.world.hosts.end(going[index % len(going)], "lost", "its supervisor was killed")
        self.world.round()

    @rule()
    def restart_driver(self):
        self.world.restart_driver()
        self.world.round()

    @rule(fewer=st.integers(0, 2))
    def change_slots(self, fewer):
        self.world.slots["host0"] = max(self.slots["host0"] - fewer, 0)
        self.world.round()

    @rule()
    def stop_or_start_database(self):
        self.world.outage = None if self.world.outage else f"outage at {self.world.now}"

    @precondition(lambda self: len(self.slots) > 1)
    @rule()
    def host_falls_sick(self):
        self.world.sick.add("host0")

    @rule(seconds=st.sampled_from([0.5, 3, 9]))
    def wait_a_little(self, seconds):
        self.world.advance(self.world.now + seconds)

    @rule(seconds=st.sampled_from([6, 17, 40]))
    def wait_long(self, seconds):
        self.world.advance(self.world.now + seconds)

    def teardown(self):
        if self.world and sys.exception() is None:
            self.world.slots = self.slots
            self.world.drain(most_steps=3000)


def explore(examples, start=1, **fixed):
    limits = settings(
        max_examples=examples,
        stateful_step_count=20,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking a whole queue takes too long
    )
    # Hypothesis also draws on the constants of whatever is imported, which would defeat the seed.
    with patch.object(providers, "_get_local_constants", providers.Constants):
        run_state_machine_as_test(seed(start)(lambda: Queue(**fixed)), settings=limits)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("start", [1, 2, 3])
def test_only_full_passes_land_only_the_guilty_are_blamed_and_the_queue_drains(start):
    explore(25, start)


def livelock(facts):
    """It prices a change of policy as more than its run does, so a new copy always looks better."""
    changers = {(entry.number,) for entry in facts.queue if entry.brings_policy}
    actions = plan(facts)
    for active in facts.going if not actions else ():
        run, (_, members, policy) = active.run, active.combination
        if members in changers and run.purpose == "gate" and run.started < facts.now:
            again = Start(members, run.tasks or (), "gate", policy)
            return [Cancel(run.id, "a better one has come up"), again]
    return actions


def hasty(facts):
    head = (facts.tip, tuple(entry.number for entry in facts.queue[:1]), "old")
    if head in facts.plans and any(
        (r.combination, r.task, r.passed) == (head, "build", True) for r in facts.results
    ):
        return [Land(head[1])]
    return plan(facts)


def trusting_new_policies(facts):
    new = {combination: tasks for combination, tasks in facts.plans.items() if "new" in combination}
    return plan(facts._replace(replays={**facts.replays, **new}))


def without_batches(facts):
    return plan(facts._replace(batch=64))


def without_stacks(facts):
    return plan(facts._replace(queue=[entry._replace(parents=()) for entry in facts.queue]))


def without_repeats(facts):
    for failure in (result for result in facts.results if not result.passed):
        if facts.queue and failure.combination.members == (facts.queue[0].number,):
            return [Blame(facts.queue[0].number, "submission", failure, None, 1, 1)]
    return plan(facts)


def without_memory(facts):
    def own(entry):
        return tuple(strike for strike in entry.strikes if strike.number == entry.number)

    return plan(facts._replace(queue=[entry._replace(strikes=own(entry)) for entry in facts.queue]))


def trusting_the_target(facts):
    return [a._replace(cause="submission") if isinstance(a, Blame) else a for a in plan(facts)]


def without_controls(facts):
    return [a for a in plan(facts) if not (isinstance(a, Start) and a.purpose == "control")]


QUICK_SEEDS = {without_stacks: 2, without_controls: 2, without_memory: 3}
"""Seed 1 catches these too, but takes minutes."""


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        (livelock, "cancelled for an equal one"),
        (hasty, "has not passed"),
        (trusting_new_policies, "has not passed"),
        (without_batches, "more than a batch"),
        (without_stacks, "without its parent"),
        (without_repeats, "blamed on one failure"),
        (without_memory, "landed by luck"),
        (trusting_the_target, "blamed on one failure|no pass without it"),
        (without_controls, "nothing runs|never drains"),
    ],
)
def test_a_broken_core_is_caught(broken, complaint, monkeypatch):
    """It may go wrong in other ways too, so only the complaint in question ends the search."""
    judged = JudgedWorld.round

    def round(world):
        try:
            judged(world)
        except AssertionError as error:
            assume(re.search(complaint, str(error)))
            raise

    monkeypatch.setattr("sluice.queue.rounds.round.plan", broken)
    monkeypatch.setattr(JudgedWorld, "round", round)
    plain = {"flaky": None, "crowded": None, "opaque": False, "hosts": 1, "history": True}
    with pytest.raises(AssertionError, match=complaint):
        explore(200, QUICK_SEEDS.get(broken, 1), batch=3, slots=2, **plain)
