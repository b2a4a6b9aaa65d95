"""Judges each action by the world's truth, with none of the planner's code."""

from sluice.planner.model import Blame, Combination, Land, Start
from tests.planner.world import World


class JudgedWorld(World):
    recovered = 0.0
    """When the database last came back."""

    def round(self):
        super().round()
        assert self.planner(self.facts()) == [], "asked again at once, it changes its mind"
        assert self.runs or not self.queue or not self.slots, "submissions wait, yet nothing runs"

    def carry_out(self, action):
        match action:
            case Land(members):
                self._judge_landing(members)
            case Blame():
                self._judge_blame(action)
            case Start():
                self._judge_start(action)
        return super().carry_out(action)

    def _ended(self, combination, task, *, passed):
        return any(r[:3] == (combination, task, passed) for r in self.results)

    def _happened(self, claim):
        return any(r[:5] == claim[:5] for r in self.results)

    def _judge_landing(self, members):
        combination = Combination(self.tip, members)
        assert combination in self.plans, "landed without a plan"
        for task in self.needed(members):
            assert self._ended(combination, task, passed=True), "landed without a full pass"
        assert 0 < len(members) <= self.batch, "landed more than a batch"
        assert members == tuple(e.number for e in self.queue if e.number in members), "out of order"
        self._judge_stack(members)
        for entry in self.queue:
            if entry.number not in members and entry.number < members[-1]:
                alone = [Combination(b, (entry.number,)) for b in (self.tip, *entry.former_tips)]
                assert entry.number < members[0], "skipped one with others unsettled ahead"
                assert any(
                    self._ended(c, task, passed=False) for c in alone for task in self.checks
                ), "skipped one that has not failed"

    def _judge_blame(self, blame):
        head, failure, control = self.queue[0], blame.failure, blame.control
        base, members = failure.combination
        assert blame.number == head.number, "blamed with others unsettled ahead"
        assert base in (self.tip, *head.former_tips), "blamed on a stale tip"
        assert members == (head.number,), "blamed for a group's failure"
        assert not failure.passed
        assert self._happened(failure), "no such result"
        assert self._happened(control), "no such result"
        if blame.cause == "submission":
            assert self.is_broken(self.tree(failure.combination), failure.task), "innocent blamed"
            assert not self.is_broken(self.trees[base], failure.task), "innocent blamed"
            assert (control.task, control.passed) == (failure.task, True)
            assert head.number not in control.combination.members
            assert control.started >= failure.ended, "the control is older than the failure"
        else:
            assert (control.combination, control.passed) == ((self.tip, ()), False)
            assert control.started >= head.submitted, "the tip's failure is an old one"
            stopped = self.checks[control.task].uses_database and not self.database_up
            broken = self.is_broken(self.trees[self.tip], control.task)
            assert stopped or broken or control.ended <= self.recovered, "a sound target blamed"

    def _judge_start(self, start):
        assert len(self.runs) < self.slots, "more runs than slots"
        assert not any(run.start.alone for run in self.runs), "overlaps a run that must be alone"
        assert not (start.alone and self.runs), "is not alone"
        self._judge_stack(start.members)

    def _judge_stack(self, members):
        for number in members:
            parent = self.changes[number].after
            assert parent in (None, *members) or self.outcomes.get(parent) == "landed", "orphan"

    def _start(self, start):
        before = list(self.runs)
        again = super()._start(start)
        known = self.facts().tasks
        for run in self.runs[len(before) :]:
            for task in run.tasks:
                # An opaque runner does not say what a task needs, so a probe may run it unawares.
                if task in known and known[task].sharing == "collides" and not self.opaque:
                    assert not any(task in other.tasks for other in before), "colliding runs"
        return again
