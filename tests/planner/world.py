"""A simulated driver, repository and host, with every rule paid for: controls, repeats, start-up.

The world knows the truth about each tree and shows the planner only results. It carries out
whatever it is asked to; `oracle.py` judges whether the planner should have asked.
"""

from dataclasses import dataclass, field
from itertools import count

from sluice.planner.model import (
    Blame,
    Cancel,
    Combination,
    Entry,
    Facts,
    Going,
    Land,
    Result,
    Start,
    Task,
)
from sluice.planner.plan import plan

SETUP = "setup"


@dataclass(frozen=True)
class Check:
    length: float
    needs: tuple[str, ...] = ()
    flaky: bool = False
    """Fails on about one tree in three, but never twice on one tree or last member."""
    collides: bool = False
    uses_database: bool = False


@dataclass(frozen=True)
class Change:
    breaks: str | None = None
    only_with: int | None = None
    """It breaks the task only in a tree that holds this other change too."""
    mends: int | None = None
    after: int | None = None
    skips: frozenset[str] = frozenset()
    """Tasks whose paths it does not touch."""


@dataclass
class Run:
    number: int
    start: Start
    combination: Combination
    tasks: list[str]
    started: float
    task_started: float
    overlapped: bool = False
    rivals: set[int] = field(default_factory=set)
    """Runs that have been in the same task at the same time as this one."""
    unreported: list[Result] = field(default_factory=list)


class World:
    def __init__(
        self, checks, *, slots=4, batch=64, startup=0.0, history=True, opaque=False, planner=plan
    ):
        """An `opaque` runner tells its plan once a gate has started, and its results at the end."""
        self.checks = {SETUP: Check(startup), **checks}
        self.slots, self.batch, self.opaque, self.planner = slots, batch, opaque, planner
        self.tasks = {
            name: Task(check.length if history else None, None, check.needs, check.flaky)
            for name, check in checks.items()
            if name != SETUP
        }
        self.now, self.database_up = 1.0, True
        self.changes, self.queue, self.outcomes = {}, [], {}
        self.tip, self.trees = "tip0", {"tip0": frozenset()}
        self.plans, self.results, self.runs = {}, [], []
        self.submitted, self.settled = {}, {}
        self.starts, self.slot_time = 0, 0.0
        self._flaked, self._passes, self._numbers = set(), set(), count(1)

    # The truth

    def tree(self, combination):
        return self.trees[combination.base].union(combination.members)

    def is_broken(self, tree, task):
        changes = {number: self.changes[number] for number in tree}
        mended = {change.mends for change in changes.values()}
        return any(
            change.breaks == task and number not in mended and change.only_with in (None, *tree)
            for number, change in changes.items()
        )

    def needed(self, members):
        return frozenset(
            task for task in self.tasks if any(task not in self.changes[n].skips for n in members)
        )

    # What people and machines do

    def submit(self, change=None):
        number = len(self.changes) + 1
        change = self.changes[number] = change or Change()
        self.queue.append(Entry(number, self.now, change.after))
        self.submitted[number] = self.now
        return number

    def remove(self, number, outcome):
        self.queue = [entry for entry in self.queue if entry.number != number]
        self.outcomes[number], self.settled[number] = outcome, self.now
        for child in [entry.number for entry in self.queue if entry.after == number]:
            self.remove(child, "parent")

    def push(self, change):
        """Move the target from outside the queue."""
        number = len(self.changes) + 1
        self.changes[number] = change
        self.tip = self._commit(self.trees[self.tip] | {number})
        self.queue = [entry._replace(former_tips=frozenset()) for entry in self.queue]
        return number

    def advance(self, until):
        """Let time pass, with a round after each task that ends."""
        while self.runs and (end := min(map(self._task_end, self.runs))) <= until:
            self._pass_time(end)
            for run in [run for run in self.runs if self._task_end(run) <= end]:
                self._end_task(run)
            self.round()
        self._pass_time(until)

    def drain(self, most_steps=5000):
        self.round()
        for _ in range(most_steps):
            if not self.queue:
                return
            assert self.runs, "submissions wait, yet nothing runs"
            self.advance(min(map(self._task_end, self.runs)))
        raise AssertionError("the queue never drains")

    # The driver

    def facts(self):
        queued = {entry.number for entry in self.queue}
        self.results = [
            result
            for result in self.results
            if not result.combination.members or not queued.isdisjoint(result.combination.members)
        ]
        tasks = self.tasks
        if self.opaque:
            tasks = {n: t._replace(needs=()) for n, t in tasks.items() if self.plans}
        going = [self._going(run) for run in self.runs]
        return Facts(
            self.now,
            self.tip,
            self.queue,
            tasks,
            self.plans,
            self.results,
            going,
            self.slots,
            self.batch,
        )

    def round(self):
        for _ in range(1000):
            actions = self.planner(self.facts())
            if not any(map(self.carry_out, actions)):
                return
        raise AssertionError("the round never ends")

    def carry_out(self, action):
        """Returns whether the facts have changed so that the planner must be asked again."""
        match action:
            case Land(members):
                self._land(members)
            case Blame(number, cause):
                self.remove(number, cause)
            case Cancel(number):
                self.runs = [run for run in self.runs if run.number != number]
                return False
            case Start():
                return self._start(action)
        return True

    def _going(self, run):
        left, since = [task for task in run.tasks if task != SETUP], run.task_started
        if self.opaque:
            left, since = [r.task for r in run.unreported if r.task != SETUP] + left, run.started
            if run.start.purpose != "gate":
                left = run.start.tasks
        known = (
            None
            if self.opaque and run.start.purpose == "gate" and SETUP in run.tasks
            else tuple(left)
        )
        return Going(run.number, run.combination, known, run.started, since, run.start.alone)

    def _start(self, start):
        combination = Combination(self.tip, start.members)
        wanted, needed = start.tasks, self.needed(start.members)
        if not self.opaque:
            is_news = combination not in self.plans and needed != self.tasks.keys()
            self.plans[combination] = needed
            if is_news:
                return True
        if start.purpose == "gate":
            passed = {r.task for r in self.results if r.passed and r.combination == combination}
            wanted = [task for task in (*start.tasks, *self.tasks) if task in needed - passed]
            if not wanted and not self.opaque:
                return True
        tasks = [SETUP, *(t for task in wanted for t in (*self.checks[task].needs, task))]
        run = Run(
            next(self._numbers), start, combination, list(dict.fromkeys(tasks)), self.now, self.now
        )
        self.runs.append(run)
        self.starts += 1
        return False

    def _commit(self, tree):
        name = f"tip{len(self.trees)}"
        self.trees[name] = tree
        return name

    def _land(self, members):
        old = self.tip
        bases = [old]
        for number in members:
            bases.append(self._commit(self.trees[bases[-1]] | {number}))
        self.tip = bases[-1]

        def moved(combination):
            base, held = combination
            if base != old:
                return combination
            shared = next(n for n in range(len(members), -1, -1) if held[:n] == members[:n])
            return Combination(bases[shared], held[shared:])

        self.results = [r._replace(combination=moved(r.combination)) for r in self.results]
        self.plans = {
            c: self.needed(c.members) for c in map(moved, self.plans) if c.base == self.tip
        }
        for run in self.runs:
            run.combination = moved(run.combination)
            run.unreported = [r._replace(combination=run.combination) for r in run.unreported]
        self.queue = [
            entry._replace(
                former_tips=entry.former_tips | {old} if entry.number < members[0] else frozenset()
            )
            for entry in self.queue
            if entry.number not in members
        ]
        for number in members:
            self.outcomes[number], self.settled[number] = "landed", self.now

    # The host

    def _task_end(self, run):
        return run.task_started + self.checks[run.tasks[0]].length

    def _pass_time(self, until):
        if until > self.now and len(self.runs) > 1:
            for run in self.runs:
                run.overlapped = True
                run.rivals.update(
                    r.number for r in self.runs if r is not run and r.tasks[0] == run.tasks[0]
                )
        self.slot_time += (until - self.now) * len(self.runs)
        self.now = until

    def _end_task(self, run):
        task = run.tasks.pop(0)
        passed = self._passes_now(run, task)
        result = Result(
            run.combination, task, passed, run.task_started, self.now, run.overlapped, run.number
        )
        run.unreported.append(result)
        if passed and task != SETUP:
            self._learn_sharing(run, result)
        if task == SETUP and run.start.purpose == "gate":
            self.plans[run.combination] = self.needed(run.combination.members)
        run.task_started, run.overlapped, run.rivals = self.now, False, set()
        if not passed or not run.tasks:
            self.runs.remove(run)
        if not self.opaque or run not in self.runs:
            self.results += run.unreported
            run.unreported = []

    def _passes_now(self, run, task):
        check, tree = self.checks[task], self.tree(run.combination)
        victim = run.combination.members[-1:] or run.combination.base
        marks = {(victim, task), (tree, task)}
        if check.flaky and sum(tree) % 3 == 0 and self._flaked.isdisjoint(marks):
            self._flaked |= marks
            return False
        return not (
            self.is_broken(tree, task)
            or (check.collides and run.rivals)
            or (check.uses_database and not self.database_up)
        )

    def _learn_sharing(self, run, result):
        task, sharing = result.task, None
        self._passes.add((run.number, task))
        if any((rival, task) in self._passes for rival in run.rivals):
            sharing = "safe"
        elif run.start.alone and any(
            r.combination.members == result.combination.members
            and r.task == task
            and r.overlapped
            and not r.passed
            for r in self.results
        ):
            sharing = "collides"
        if sharing and self.tasks[task].sharing == "unknown":
            self.tasks[task] = self.tasks[task]._replace(sharing=sharing)
