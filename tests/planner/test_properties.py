"""The promises hold whatever happens, in whatever order."""

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sluice.planner.model import Blame, Combination, Land, Start
from sluice.planner.plan import plan
from tests.planner.oracle import JudgedWorld
from tests.planner.world import SETUP, Change, Check

TASKS = ("build", "unit", "e2e")
tasks = st.sampled_from(TASKS)
picks = st.integers(0, 20)
rarely = st.sampled_from([False, False, True])


class Queue(RuleBasedStateMachine):
    def __init__(self, planner=plan, **fixed):
        super().__init__()
        self.planner, self.fixed, self.world = planner, fixed, None

    @initialize(
        slots=st.sampled_from([4, 1, 2, 8]),
        batch=st.sampled_from([64, 1, 3]),
        flaky=rarely,
        collides=rarely,
        opaque=rarely,
        history=st.booleans(),
        database=st.sampled_from(["e2e", "build", SETUP]),
    )
    def start(self, flaky, collides, database, **options):
        checks = {
            SETUP: Check(0.1, uses_database=database == SETUP),
            "build": Check(1, uses_database=database == "build"),
            "unit": Check(2, flaky=flaky),
            "e2e": Check(5, ("build",), collides=collides, uses_database=database == "e2e"),
        }
        options |= self.fixed
        self.world = JudgedWorld(checks, planner=self.planner, **options)
        self.slots = options["slots"]
        self.stopped = self.breakage = None

    def pick(self, index):
        return self.world.queue[index % len(self.world.queue)].number

    def submit(self, *changes):
        for change in changes:
            self.world.submit(change)
        self.world.round()

    @rule(count=st.integers(1, 5))
    def submit_sound(self, count):
        self.submit(*[Change()] * count)

    @rule(task=tasks)
    def submit_broken(self, task):
        self.submit(Change(breaks=task))

    @rule(skips=st.frozensets(tasks))
    def submit_narrow(self, skips):
        self.submit(Change(skips=skips))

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

    @rule(task=st.none() | tasks)
    def move_target(self, task):
        number = self.world.push(Change(breaks=task, mends=self.breakage))
        self.breakage = number if task else None
        self.world.round()

    @precondition(lambda self: self.world.queue)
    @rule(index=picks)
    def withdraw(self, index):
        self.world.remove(self.pick(index), "withdrawn")
        self.world.round()

    @precondition(lambda self: self.world.runs)
    @rule(index=picks)
    def lose_run(self, index):
        del self.world.runs[index % len(self.world.runs)]
        self.world.round()

    @rule(fewer=st.integers(0, 2))
    def change_slots(self, fewer):
        self.world.slots = max(self.slots - fewer, 0)
        self.world.round()

    @precondition(lambda self: self.world.database_up)
    @rule()
    def stop_database(self):
        self.world.database_up, self.stopped = False, self.world.now

    @precondition(lambda self: not self.world.database_up and self.outage_was_seen())
    @rule()
    def start_database(self):
        self.world.database_up, self.world.recovered = True, self.world.now

    def outage_was_seen(self):
        """An outage that no run of a tip has met looks just like a broken submission."""
        return any(
            not r.passed
            and not r.combination.members
            and r.ended > self.stopped
            and self.world.checks[r.task].uses_database
            for r in self.world.results
        )

    @rule(seconds=st.sampled_from([0.5, 3, 9]))
    def wait_a_little(self, seconds):
        self.world.advance(self.world.now + seconds)

    @rule(seconds=st.sampled_from([6, 17, 40]))
    def wait_long(self, seconds):
        self.world.advance(self.world.now + seconds)

    def teardown(self):
        if self.world:
            self.world.slots = self.slots
            self.world.drain(most_steps=1000)


def explore(planner, examples, phases=tuple(Phase), **fixed):
    limits = settings(
        max_examples=examples,
        stateful_step_count=20,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=phases,
    )
    run_state_machine_as_test(seed(1)(lambda: Queue(planner, **fixed)), settings=limits)


def test_only_full_passes_land_only_the_guilty_are_blamed_and_the_queue_drains():
    explore(plan, 50)


def hasty(facts):
    head = Combination(facts.tip, tuple(entry.number for entry in facts.queue[:1]))
    if head.members and any(r[:3] == (head, "build", True) for r in facts.results):
        return [Land(head.members)]
    return plan(facts)


def without_batches(facts):
    return plan(facts._replace(batch=64))


def without_stacks(facts):
    return plan(facts._replace(queue=[entry._replace(after=None) for entry in facts.queue]))


def without_doubt(facts):
    results = [result._replace(overlapped=False) for result in facts.results]
    tasks = {name: task._replace(flaky=False) for name, task in facts.tasks.items()}
    return plan(facts._replace(results=results, tasks=tasks))


def trusting_the_target(facts):
    return [a._replace(cause="submission") if isinstance(a, Blame) else a for a in plan(facts)]


def without_controls(facts):
    return [a for a in plan(facts) if not (isinstance(a, Start) and a.purpose == "control")]


@pytest.mark.parametrize(
    ("planner", "complaint"),
    [
        (hasty, "without a full pass"),
        (without_batches, "more than a batch"),
        (without_stacks, "orphan"),
        (without_doubt, "innocent blamed|sound target blamed"),
        (trusting_the_target, "innocent blamed"),
        (without_controls, "nothing runs|changes its mind"),
    ],
)
def test_a_broken_planner_is_caught(planner, complaint):
    with pytest.raises(AssertionError, match=complaint):
        explore(planner, 100, phases=[Phase.generate], batch=3, slots=2)
