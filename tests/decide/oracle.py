"""Judges a world by its truth and by what its hosts executed, with none of the core's code."""

from sluice.store import runs
from tests.decide.truth import SETUP
from tests.decide.world import World

MAX_RUNS = 30
"""The most that one submission may need: twelve settle a task, and there are four with setup."""
LUCK_THAT_BLAMES = 2


class JudgedWorld(World):
    def __init__(self, *arguments, **options):
        self._judged, self._blamed, self._seen_runs = set(), set(), {}
        super().__init__(*arguments, **options)

    def round(self):
        super().round()
        for submission in self.ended:
            assert "a bug in sluice" not in (submission.why or ""), submission.why
            if submission.number not in self._judged and submission.failure:
                self._judged.add(submission.number)
                self._judge_failure(submission, submission.failure)
        decisions = len(self.log)
        super().round()
        cancels = [line for line in self.log[decisions:] if " cancel " in line]
        assert not cancels, "a round with no news cancels a run"
        self._judge_hangs()
        is_merging = any(self.truth.changes[s.number].merge_secs for s in self.queue)
        is_idle = not self.hosts.processes and all(self.slots.values())
        assert not (self.queue and is_idle) or is_merging, "submissions wait, yet nothing runs"

    def obey(self):
        self._judge_runs()
        return super().obey()

    def start(self, run):
        truth = self.truth
        for number in run.members:
            parent = truth.changes[number].after
            assert parent in (None, *truth.trees[run.commit]), "tested without its parent"
        super().start(run)

    def land(self, intent):
        truth, members = self.truth, [link.number for link in intent.chain]
        base, tree = truth.trees[intent.base], truth.trees[intent.chain[-1].commit]
        assert len(members) <= truth.tip().settings.batch, "landed more than a batch"
        assert members == sorted(members), "landed out of order"
        for task in () if truth.changes[members[-1]].skips_old_policy else truth.needed(tree, base):
            assert self._passes(tree, task, trial=False), "landed without a full pass"
        if any(truth.changes[number].policy for number in members):
            for task in truth.tasks(tree):
                assert self._passes(tree, task, trial=True), "landed untested under its policy"
        for number in members:
            self._judge_luck(number, tree, base)
        for skipped in self.queue:
            if skipped.number < members[-1] and skipped.number not in members:
                assert self._was_in_trouble(skipped.number), "landed past one that was sound"
        super().land(intent)

    def _judge_hangs(self):
        """While only hung runs are going, whoever is free to be tested has been."""
        going, queue, changes = runs.going(self.db), self.queue, self.truth.changes
        may_wait = any(c.policy or c.merge_secs or c.after for c in changes.values())
        may_wait |= any(check.collides for check in self.truth.checks.values())
        if going and all(run.hang for run in going) and all(self.slots.values()) and not may_wait:
            for submission in queue:
                tested = any(run.members[-1:] == (submission.number,) for run in self.runs)
                assert tested, "a hung run holds up the queue"

    def _passes(self, tree, task, trial):
        truth = self.truth
        return [
            each
            for each in self.hosts.executions
            if (each.passed, each.task, each.run.trial) == (True, task, trial)
            and truth.inputs(truth.trees[each.run.commit], task) == truth.inputs(tree, task)
        ]

    def _with(self, number, task=None):
        executions = self.hosts.executions
        return [e for e in executions if number in e.run.members and task in (None, e.task)]

    def _was_in_trouble(self, number):
        change = self.truth.changes[number]
        waits = change.merge_secs or change.after
        return waits or any(each.trouble for each in self._with(number))

    def _judge_luck(self, number, tree, base):
        original = self.truth.changes[number].same_as
        for task in self.truth.needed(tree, base):
            if (original, task) in self._blamed:
                ended = [each for each in self._with(number, task) if each.ended]
                assert sum(each.passed for each in ended) >= 2, "a blamed change landed by luck"

    def _judge_failure(self, submission, failure):
        if failure.parent:
            return
        number, run = submission.number, runs.get(self.db, submission.run)
        ahead = [self.submission(n) for n in range(1, number)]
        unsettled = [s for s in ahead if s and (s.ended or self.now + 1) > submission.ended]
        assert all(self.truth.changes[s.number].merge_secs or s.after for s in unsettled), (
            "blamed with others unsettled ahead"
        )
        failed = [e for e in self._with(number, failure.task) if e.ended and not e.passed]
        shown = [each for each in failed if each.run.id == run.id]
        assert shown, "it is shown a failure that is not its own"
        if failure.cause == "submission":
            self._blamed.add((self.truth.changes[number].same_as or number, failure.task))
            self._judge_blame(submission, shown[0], failed)
        elif not failure.too_flaky:
            self._judge_target_blame(
                submission, runs.get(self.db, failure.control), failure.target_task
            )

    def _judge_blame(self, submission, shown, failed):
        truth, task, host = self.truth, shown.task, shown.run.worker
        failed = [each for each in failed if each.run.worker == host]
        assert len(failed) >= 2, "blamed on one failure"
        without = truth.trees[shown.run.commit] - {submission.number}
        has_control = not truth.changes[submission.number].skips_old_policy
        if has_control and task in (SETUP, *truth.tasks(without)):
            assert any(
                (each.passed, each.task, each.run.worker) == (True, task, host)
                and truth.trees[each.run.commit] == without
                and each.started >= failed[0].ended
                for each in self.hosts.executions
            ), "blamed with no pass without it on that host since the failure"
        if not has_control:
            return  # an operator has said that the tip is not to be asked
        if shown.trouble != "broken":
            assert shown.trouble not in ("collision", "overload"), "blamed for other runs' doing"
            assert len({each.trouble for each in failed}) >= LUCK_THAT_BLAMES, "innocent blamed"
        elif task in truth.tasks(without):
            certain = [change for change in truth.breakages(without, task) if change.chance == 1]
            assert not certain, "blamed for what the target broke"

    def _judge_target_blame(self, submission, control, task):
        failed = [
            each
            for each in self.hosts.executions
            if each.task == task and each.ended and not (each.passed or each.run.members)
        ]
        assert not control.members, "the target was not tried by itself"
        assert len(failed) >= 2, "the target was blamed on one failure"
        assert failed[-1].ended >= submission.submitted, "the target's failure is an old one"
        assert {each.trouble for each in failed} - {"collision", "overload"}, (
            "a sound target blamed"
        )

    def _judge_runs(self):
        every, known = self.runs, self._seen_runs
        new = [run for run in every if run.id not in known]
        for run in every:
            if run.cancelled and not known.get(run.id) and not run.hang:
                later = (other for other in new if other.id > run.id)
                assert not any(_does_the_same(run, other) for other in later), (
                    "a run was cancelled for an equal one"
                )
            known[run.id] = run.cancelled
        settled = len(self.truth.changes)
        for submission in self.queue:
            own = sum(run.members == (submission.number,) for run in every)
            assert own <= MAX_RUNS + settled, "a submission takes runs without end"
        assert len(every) <= MAX_RUNS * settled, "the queue takes runs without end"


def _does_the_same(one, other):
    tasks = [set(run.tasks or ()) for run in (one, other)]
    same = [(run.commit, run.trial, run.alone, run.purpose) for run in (one, other)]
    return same[0] == same[1] and tasks[0] == tasks[1]
